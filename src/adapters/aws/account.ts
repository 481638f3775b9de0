import { Failure } from '../../ports/failure.ts';
import type { Place } from './addresses.ts';
import { toFailure } from './failures.ts';

/** Goes into the user agent of every call, by which CloudTrail events of our own writes are known. */
export const APP_ID = 'noderoll';

interface Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string | undefined;
  readonly expiration?: Date | undefined;
}

/** What is left out comes from the SDK's own chain. */
export interface Connection {
  readonly region?: string | undefined;
  readonly endpoint?: string | undefined;
  readonly credentials?: Credentials | (() => Promise<Credentials>) | undefined;
}

function clientConfig(connection: Connection, maxAttempts: number) {
  return {
    ...connection,
    maxAttempts,
    userAgentAppId: APP_ID,
    followRegionRedirects: true,
    requestHandler: {
      connectionTimeout: 5000,
      requestTimeout: 30_000,
      socketTimeout: 30_000,
      throwOnRequestTimeout: true,
    },
  };
}

/** One AWS API. Its SDK loads at the first call, and whatever a call throws becomes a `Failure`. */
class Service<Client, Sdk> {
  readonly #prefix: string;
  readonly #load: () => Promise<Sdk & { Client: new (config: ReturnType<typeof clientConfig>) => Client }>;
  readonly #connection: Connection;
  readonly #clients = new Map<number, Client>();

  constructor(
    prefix: string,
    connection: Connection,
    load: () => Promise<Sdk & { Client: new (config: ReturnType<typeof clientConfig>) => Client }>,
  ) {
    this.#prefix = prefix;
    this.#connection = connection;
    this.#load = load;
  }

  /** For what is safe to repeat: the SDK retries with backoff. */
  call<T>(action: string, subject: string, send: (client: Client, sdk: Sdk) => Promise<T>): Promise<T> {
    return this.#send(3, action, subject, send);
  }

  /** Sent once, whatever happens. */
  once<T>(action: string, subject: string, send: (client: Client, sdk: Sdk) => Promise<T>): Promise<T> {
    return this.#send(1, action, subject, send);
  }

  async #send<T>(attempts: number, action: string, subject: string, send: (client: Client, sdk: Sdk) => Promise<T>) {
    const sdk = await this.#load();
    const client = this.#clients.get(attempts) ?? new sdk.Client(clientConfig(this.#connection, attempts));
    this.#clients.set(attempts, client);
    try {
      return await send(client, sdk);
    } catch (error) {
      throw toFailure(error, `${this.#prefix}:${action}`, subject);
    }
  }
}

/** The modules under sdk/ name the commands that we use, so that a bundle holds no others. */
function services(connection: Connection) {
  return {
    autoscaling: new Service('autoscaling', connection, () => import('./sdk/autoscaling.ts')),
    cloudwatch: new Service('cloudwatch', connection, () => import('./sdk/cloudwatch.ts')),
    ec2: new Service('ec2', connection, () => import('./sdk/ec2.ts')),
    eks: new Service('eks', connection, () => import('./sdk/eks.ts')),
    elb: new Service('elasticloadbalancing', connection, () => import('./sdk/elasticloadbalancing.ts')),
    iam: new Service('iam', connection, () => import('./sdk/iam.ts')),
    s3: new Service('s3', connection, () => import('./sdk/s3.ts')),
    secrets: new Service('secretsmanager', connection, () => import('./sdk/secretsmanager.ts')),
    ssm: new Service('ssm', connection, () => import('./sdk/ssm.ts')),
    states: new Service('states', connection, () => import('./sdk/states.ts')),
    sts: new Service('sts', connection, () => import('./sdk/sts.ts')),
  };
}

/** The APIs of one region, as one identity. */
export type Account = ReturnType<typeof services>;

const RENEW_BEFORE_MS = 10 * 60_000;

function assumedRole(own: Account, roleArn: string, now: () => number): () => Promise<Credentials> {
  let cached: Credentials | undefined;
  return async () => {
    if (cached?.expiration && cached.expiration.getTime() - now() > RENEW_BEFORE_MS) return cached;
    const { Credentials: given } = await own.sts.call('AssumeRole', `role ${roleArn}`, (sts, sdk) =>
      sts.send(new sdk.AssumeRoleCommand({ RoleArn: roleArn, RoleSessionName: APP_ID })),
    );
    if (!given?.AccessKeyId || !given.SecretAccessKey) {
      throw new Failure('credentials', `role ${roleArn}: STS gave no credentials`, { wayOut: 'Try again.' });
    }
    cached = {
      accessKeyId: given.AccessKeyId,
      secretAccessKey: given.SecretAccessKey,
      sessionToken: given.SessionToken,
      expiration: given.Expiration,
    };
    return cached;
  };
}

export function openAccount(connection: Connection, place: Place, now: () => number): Account {
  const regional = { ...connection, region: place.region ?? connection.region };
  const own = services(regional);
  return place.roleArn ? services({ ...regional, credentials: assumedRole(own, place.roleArn, now) }) : own;
}
