// An OpenID Connect provider on loopback, for the tests. Each start has new keys.
//
// Usage: node provider.js PORT REDIRECT_URI [CERT KEY]

import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { createRequire } from 'node:module';

// The libraries are in Tickline's cache, which NODE_PATH names, and only `require` looks there.
const library = (name) => import(createRequire(import.meta.url).resolve(name));
const [{ default: Provider }, jose] = await Promise.all([library('oidc-provider'), library('jose')]);

const [port, redirect, cert, key] = process.argv.slice(2);
const issuer = `${cert ? 'https' : 'http'}://localhost:${port}`;
const DEVICE_GRANT = 'urn:ietf:params:oauth:grant-type:device_code';

/** Anybody else is in `platform`. */
const GROUPS = {
  bea: ['billing-team', 'support', 'canteen'],
  cy: ['billing-admins', 'reports-team'],
  kim: ['key-keepers'],
  'no-group': [],
  'other-group': ['<b>canteen</b>'],
};

const newKey = async () => (await jose.generateKeyPair('RS256', { extractable: true })).privateKey;
const [own, foreign, kid] = [await newKey(), await newKey(), crypto.randomUUID()];
const sign = (claims, by = own, alg = 'RS256') => new jose.SignJWT(claims).setProtectedHeader({ alg, kid }).sign(by);
const secret = 'only for+this/test';

/** The people whose ID token is replaced by one that differs in a single point. */
const CHANGES = {
  'signed-again': (claims) => sign(claims),
  'all-in-the-token': (claims) => sign({ ...claims, email: 'token@example.com', groups: ['support'] }),
  'wrong-issuer': (claims) => sign({ ...claims, iss: `${issuer}/other` }),
  'wrong-audience': (claims) => sign({ ...claims, aud: 'another-client' }),
  'second-audience': (claims) => sign({ ...claims, aud: [claims.aud, 'another-client'] }),
  'wrong-signature': (claims) => sign(claims, foreign),
  'shared-secret': (claims) => sign(claims, new TextEncoder().encode(secret), 'HS256'),
  unsigned: (claims) => new jose.UnsecuredJWT(claims).encode(),
  'wrong-nonce': (claims) => sign({ ...claims, nonce: 'of-another-sign-in' }),
  'no-nonce': (claims) => sign({ ...claims, nonce: undefined }),
  expired: (claims) => sign({ ...claims, iat: claims.iat - 7200, exp: claims.iat - 3600 }),
  'other-subject': (claims) => sign({ ...claims, sub: 'ada' }),
};

// The library's own pages load fonts from another host.
const page = (ctx, html) => Object.assign(ctx, { type: 'html', body: `<!doctype html><title>Provider</title>${html}` });

const provider = new Provider(issuer, {
  clients: [
    {
      client_id: 'tickline',
      client_secret: secret,
      redirect_uris: [redirect],
      grant_types: ['authorization_code', DEVICE_GRANT],
    },
    { client_id: 'tickline-cli', token_endpoint_auth_method: 'none', response_types: [], grant_types: [DEVICE_GRANT] },
  ],
  jwks: { keys: [{ ...(await jose.exportJWK(own)), kid }] },
  cookies: { keys: [crypto.randomUUID()] },
  pkce: { required: () => true },
  claims: { email: ['email', 'email_verified'], profile: ['preferred_username'], groups: ['groups'] },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, email: `${sub}@example.com`, email_verified: true, groups: GROUPS[sub] ?? ['platform'] }),
  }),
  renderError: (ctx, { error }) => page(ctx, error),
  features: {
    devInteractions: { enabled: false },
    deviceFlow: {
      enabled: true,
      userCodeInputSource: (ctx) => page(ctx, 'The code was not confirmed'),
      userCodeConfirmSource: (ctx, form, _client, _device, code) =>
        page(ctx, `<code>${code}</code>${form}<button form="op.deviceConfirmForm">Confirm</button>`),
      successSource: (ctx) => page(ctx, '<h1>Confirmed</h1>'),
    },
  },
});

/** The sign-in page, which takes any name and no password. */
provider.use(async (ctx, next) => {
  if (!ctx.path.startsWith('/interaction/')) return next();
  const { login: accountId } = ctx.query;
  if (!accountId) return page(ctx, '<form><input name="login" id="login"></form>');
  const { params } = await provider.interactionDetails(ctx.req, ctx.res);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const granted = { login: { accountId }, consent: { grantId: await grant.save() } };
  const result = accountId === 'declines' ? { error: 'access_denied', error_description: 'not today' } : granted;
  ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, result));
});

provider.use(async (ctx, next) => {
  await next();
  if (ctx.body?.device_code) ctx.body.interval = 1;
  if (ctx.body?.error === 'authorization_pending') console.log('asked before the code was confirmed');
  if (!ctx.body?.id_token) return;
  const claims = jose.decodeJwt(ctx.body.id_token);
  ctx.body.id_token = (await CHANGES[claims.sub]?.(claims)) ?? ctx.body.id_token;
});

const server = cert ? https.createServer({ cert: readFileSync(cert), key: readFileSync(key) }) : http.createServer();
server.on('request', provider.callback()).listen(port, '127.0.0.1', () => console.log(`providing at ${issuer}`));
