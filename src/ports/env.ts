/** Environment variables. Only an entry point reads the process's own. */
export type Env = Readonly<Record<string, string | undefined>>;
