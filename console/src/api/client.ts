// Calls the API, with a token from this tab's storage or else with the session in a cookie that scripts cannot read.

import { type Query, searchOf } from '../lib/address';
import { t } from '../lib/words';
import { parse, stringify } from './json';
import type { components, paths } from './schema';

/** The API's object of that name, such as `Schema<'Job'>`. */
export type Schema<Name extends keyof components['schemas']> = components['schemas'][Name];

type Method = 'get' | 'post' | 'put' | 'patch' | 'delete';
type Routes = { [P in keyof paths as P extends `/api/v1${infer Rest}` ? Rest : never]: paths[P] };
export type Path<M extends Method> = { [P in keyof Routes]: Routes[P][M] extends object ? P : never }[keyof Routes];
type Operation<M extends Method, P extends Path<M>> = Routes[P][M];

type Content<Message> = Message extends { content: infer Types } ? Types[keyof Types] : undefined;
type Success<Responses> = Responses[Extract<keyof Responses, 200 | 201 | 202 | 204>];
export type Answer<M extends Method, P extends Path<M>> =
  Operation<M, P> extends { responses: infer Responses } ? Content<Success<Responses>> : never;

export type Options<M extends Method, P extends Path<M>> =
  Operation<M, P> extends { parameters: infer Given extends { path?: unknown; query?: unknown }; requestBody?: infer B }
    ? Pick<Given, 'path' | 'query'> & { body?: Content<B> | Blob; headers?: Record<string, string> }
    : never;

/** A call that failed. Its `status` is 0 if no answer came. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly details: Partial<Schema<'Problem'>> = {},
  ) {
    super(message);
  }
}

/** A read that hangs must fail, or its page would look live. */
const READ_MS = 8_000;
const WRITE_MS = 120_000;

export function setToken(secret: string | null): void {
  if (secret) sessionStorage.setItem('token', secret);
  else sessionStorage.removeItem('token');
}

export function getToken(): string | null {
  return sessionStorage.getItem('token');
}

interface Untyped {
  path?: Record<string, string | number>;
  query?: Query;
  body?: unknown;
  headers?: Record<string, string>;
}

/** For the routes that the OpenAPI document leaves out. A `Blob` is sent as it is, with its own type. */
export async function send(method: Method, route: string, options: Untyped = {}): Promise<unknown> {
  const { path = {}, query = {}, body } = options;
  const url = `${route.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(path[name] ?? ''))}?${searchOf(query)}`;
  // The cookie counts only beside this header, which no other site can send.
  const headers = new Headers({ 'Tickline-Console': '1', ...options.headers });
  const token = getToken();
  if (token) headers.set('Authorization', `Bearer ${encodeURIComponent(token)}`);
  const content = body == null || body instanceof Blob ? body : stringify(body);
  if (typeof content === 'string') headers.set('Content-Type', 'application/json');

  let response: Response;
  let text: string;
  try {
    const signal = AbortSignal.timeout(method === 'get' ? READ_MS : WRITE_MS);
    response = await fetch(url, { method: method.toUpperCase(), headers, body: content, signal });
    text = await response.text();
  } catch {
    const unread = t('Tickline does not answer. Check that the admin role is running.');
    const unsure = t('Tickline did not answer. The change may have been made, so look before you try again.');
    throw new Problem(0, method === 'get' ? unread : unsure);
  }
  const type = response.headers.get('Content-Type') ?? '';
  if (response.ok) return type.includes('json') ? parse(text) : text;
  const details: Partial<Schema<'Problem'>> = type.includes('problem+json') ? JSON.parse(text) : {};
  if (response.status === 401 && token === getToken()) dispatchEvent(new Event('signed-out'));
  const message = details.detail ?? t('The server answered {status}.', { status: response.status });
  throw new Problem(response.status, message, details);
}

/** Such as `call('post', '/jobs/{line}/{name}/pause', { path: job })`. It throws a `Problem`. */
export function call<M extends Method, P extends Path<M>>(
  method: M,
  route: P,
  options: Options<M, P>,
): Promise<Answer<M, P>> {
  return send(method, `api/v1${route}`, options as Untyped) as Promise<Answer<M, P>>;
}

/** Waits a while for a scanner to carry out a request. Throws if it was refused. */
export async function carriedOut(made: Promise<Schema<'Request'>>): Promise<Schema<'Request'> & { outcome: string }> {
  let request = await made;
  for (let tries = 0; request.state === 'pending' && tries < 60; tries++) {
    await new Promise((resolve) => setTimeout(resolve, 250));
    // The request is stored, so a read that fails is no failure of the action.
    request = await call('get', '/requests/{id}', { path: { id: request.id } }).catch(() => request);
  }
  if (request.state === 'refused') throw new Error(request.outcome ?? request.state);
  return { ...request, outcome: request.outcome ?? t('The request is stored, and waits for a scanner.') };
}

/** The same, for an `Action` that only reports what was done. */
export async function outcomeOf(made: Promise<Schema<'Request'>>): Promise<string> {
  return (await carriedOut(made)).outcome;
}
