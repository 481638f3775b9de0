/** What a person is told about. */
export const NOTICES = [
  'started',
  'needs-approval',
  'halted',
  'rolling-back',
  'rolled-back',
  'succeeded',
  'aborted',
  'pinned',
  'refused',
  'outdated',
  'forced',
] as const;
export type NoticeKind = (typeof NOTICES)[number];
