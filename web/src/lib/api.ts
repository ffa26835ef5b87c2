import createClient from 'openapi-fetch';
import type { paths } from './schema';
import type { Schema } from './types';

/** The gateway's address, which a proxy may have put under a path. */
export const home = new URL('.', location.href);

/** Its `status` is 0 if the gateway did not answer. */
export class Refused extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }

  /** Whether the request may not have arrived, so that it is worth repeating. */
  get isPassing(): boolean {
    return [0, 502, 503, 504].includes(this.status);
  }
}

export function client(secret: () => string, rejected: () => void = () => {}) {
  const made = createClient<paths>({ baseUrl: home.href });
  made.use({
    onRequest({ request }) {
      request.headers.set('authorization', `Bearer ${secret()}`);
      request.headers.set('x-pawl-device', 'web');
    },
    onResponse({ response }) {
      if (response.status === 401) rejected();
    },
  });
  return made;
}

interface Answer<T> {
  data?: T;
  error?: Partial<Schema<'Refusal'>>;
  response: Response;
}

/** The body of an answer. It throws only `Refused`. */
export async function ok<T>(request: Promise<Answer<T>>): Promise<T> {
  const { data, error, response } = await request.catch(() => {
    throw new Refused("pawl doesn't answer. Check that `pawl serve` is running.", 0);
  });
  if (data !== undefined) return data;
  throw new Refused(error?.error?.message ?? `The answer was HTTP ${response.status}.`, response.status);
}

export async function items<T>(request: Promise<Answer<{ items: T[] }>>): Promise<T[]> {
  return (await ok(request)).items;
}

/** The options of a request whose path holds a name. */
export const named = (name: string) => ({ params: { path: { name } } });

/** `crypto.randomUUID` is missing on a page without TLS. */
export function randomId(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join('-');
}

export function pause(ms: number): Promise<void> {
  return new Promise((done) => setTimeout(done, ms));
}

/** Repeats a request that has an Idempotency-Key for half a minute, while the gateway is away. */
export async function insist<T>(request: () => Promise<Answer<T>>): Promise<T> {
  for (let left = 30; ; left--) {
    try {
      return await ok(request());
    } catch (error) {
      if (left === 0 || !(error instanceof Refused && error.isPassing)) throw error;
      await pause(1000);
    }
  }
}
