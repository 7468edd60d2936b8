// Calls the API, with a token from this tab's storage or else with the session in a cookie that scripts cannot read.

import { searchOf } from './dom.js';
import { parse, stringify } from './json.js';

const ROLES = ['viewer', 'operator', 'admin'];

export const session = {
  caller: null,
  get token() {
    return sessionStorage.getItem('token');
  },
  set token(secret) {
    if (secret) sessionStorage.setItem('token', secret);
    else sessionStorage.removeItem('token');
  },
  /** On some line. */
  may: (role) => (session.caller.grants ?? [session.caller]).some((own) => ROLES.indexOf(own.role) >= ROLES.indexOf(role)),
  seesPayloads: (line) => session.caller.payloads || session.caller.grants?.some((own) => own.line === line && own.payloads),
};

/** Throws an Error with the problem's `status` and `field`. */
export async function call(method, path, { query = {}, body, headers = {}, root = 'api/v1' } = {}) {
  // The cookie counts only beside this header, which no other site can send.
  headers['Tickline-Console'] = '1';
  if (session.token) headers.Authorization = `Bearer ${encodeURIComponent(session.token)}`;
  if (body) headers['Content-Type'] = 'application/json';
  const url = `${root}/${path.map(encodeURIComponent).join('/')}?${searchOf(query)}`;
  const response = await fetch(url, { method, headers, body: body && stringify(body) }).catch(() => {
    throw new Error('Tickline does not answer. Check that the admin role is running.');
  });
  const text = await response.text();
  if (response.ok) return text && parse(text);
  const isProblem = response.headers.get('Content-Type')?.includes('problem+json');
  const problem = isProblem ? JSON.parse(text) : { detail: `The server answered ${response.status}.` };
  if (response.status === 401 && session.caller) dispatchEvent(new Event('signed-out'));
  throw Object.assign(new Error(problem.detail), { status: response.status, field: problem.field });
}

export const get = (path, query) => call('GET', path, { query });
export const post = (path, body) => call('POST', path, { body });

/** A page of a list. A rare filter gives empty pages, so it reads on through some of them. */
export async function page(path, query = {}) {
  let found = await get(path, query);
  for (let tries = 0; tries < 20 && !found.items.length && found.next_cursor; tries++) {
    found = await get(path, { ...query, cursor: found.next_cursor });
  }
  return found;
}

/** Waits a while for a scanner to carry out a request. Throws if it was refused. */
export async function outcome(request) {
  for (let tries = 0; request.state === 'pending' && tries < 60; tries++) {
    await new Promise((resolve) => setTimeout(resolve, 250));
    request = await get(['requests', request.id]);
  }
  if (request.state === 'refused') throw new Error(request.outcome);
  return { ...request, outcome: request.outcome ?? 'The request is stored, and waits for a scanner.' };
}
