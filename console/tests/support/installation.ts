// A Tickline of its own, on the MySQL and Kafka that `sdks/with-servers` names.

import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from '@playwright/test';
import mysql from 'mysql2/promise';
import { PATIENCE } from '../../playwright.config';

export const unique = (prefix: string) => `${prefix}${randomBytes(4).toString('hex')}`;

function setting(name: string) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; run the tests under sdks/with-servers`);
  return value;
}

export class Process {
  output = '';

  constructor(readonly child: ChildProcess) {
    for (const stream of [child.stdout, child.stderr]) {
      stream?.on('data', (data) => {
        this.output += data;
      });
    }
  }

  async kill() {
    if (this.child.exitCode !== null || this.child.signalCode !== null) return;
    this.child.kill('SIGKILL');
    await once(this.child, 'exit');
  }
}

export class Installation {
  /** Such as `http://127.0.0.1:4711/`. */
  home = '';
  private readonly processes: Process[] = [];
  private readonly tokens = new Map<string, Promise<string>>();

  private constructor(
    private readonly name: string,
    private readonly pool: mysql.Pool,
    /** Where its commands run, and a test may keep files. */
    readonly folder: string,
  ) {}

  static async start(...serveArguments: string[]) {
    const [name, root] = [unique('console'), setting('TICKLINE_TEST_MYSQL_URL')];
    // The server is the tests' own, on loopback, so its key for the first login can be taken on trust.
    const login = { allowPublicKeyRetrieval: true };
    const first = await mysql.createConnection({ ...login, uri: root });
    await first.query(`CREATE DATABASE ${name}`);
    await first.end();
    const pool = mysql.createPool({ ...login, uri: `${root}/${name}`, multipleStatements: true, connectionLimit: 3 });
    pool.on('connection', (connection) => connection.query("SET time_zone = '+00:00'"));
    const site = new Installation(name, pool, await mkdtemp(join(tmpdir(), 'tickline-console-')));
    await site.command('migrate');
    const traces = ['--trace-url', 'http://viewer.test/trace/{trace_id}'];
    const server = site.spawn('serve', '--listen', '127.0.0.1:0', ...traces, ...serveArguments);
    const listening = /serving.*?(127\.0\.0\.1:\d+)/;
    await expect.poll(() => server.output, { timeout: PATIENCE }).toMatch(listening);
    site.home = `http://${listening.exec(server.output)?.[1]}/`;
    return site;
  }

  private get options() {
    const env = {
      PATH: process.env.PATH,
      XDG_CONFIG_HOME: this.folder,
      TICKLINE_DATABASE_URL: `${setting('TICKLINE_TEST_MYSQL_URL')}/${this.name}`,
      TICKLINE_KAFKA_BROKERS: setting('TICKLINE_TEST_KAFKA_BROKERS'),
      TICKLINE_TOPIC_PREFIX: this.name,
    };
    return { cwd: this.folder, env };
  }

  /** Runs `tickline ARGS` to its end, and returns what it printed. */
  async command(...args: string[]) {
    return (await promisify(execFile)(setting('TICKLINE_BIN'), args, this.options)).stdout.trim();
  }

  /** Starts `tickline ARGS`, which ends with the installation at the latest. */
  spawn(...args: string[]) {
    const started = new Process(spawn(setting('TICKLINE_BIN'), args, this.options));
    this.processes.push(started);
    return started;
  }

  /** Starts a worker whose handlers are shell commands, and waits until it is online. */
  async worker(line: string, commands: Record<string, string>, ...args: string[]) {
    await this.sql('INSERT IGNORE INTO tickline_lines (line) VALUES (?)', [line]);
    const online = "SELECT COUNT(*) FROM tickline_workers WHERE line = ? AND state = 'online'";
    const before = Number(await this.value(online, [line]));
    const handlers = Object.entries(commands).flatMap(([name, command]) => ['--command', `${name}=${command}`]);
    const worker = this.spawn('worker', '--line', line, ...handlers, ...args);
    await this.until(online, [line], String(before + 1));
    return worker;
  }

  /** The secret of a token, which is made when it is first asked for: `token('ada', '--role', 'viewer')`. */
  token(name: string, ...args: string[]) {
    const made = this.tokens.get(name) ?? this.command('token', 'create', name, ...args);
    this.tokens.set(name, made);
    return made;
  }

  /** Calls the API as an admin, such as `api('POST', 'jobs', {...})`, and returns the answer's JSON. */
  async api(method: string, path: string, body?: unknown) {
    const headers = { authorization: `Bearer ${await this.token('set-up')}`, 'content-type': 'application/json' };
    const response = await fetch(`${this.home}api/v1/${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    expect(response.ok, `${method} ${path}: ${text}`).toBe(true);
    return text && JSON.parse(text);
  }

  /** Runs one or more statements, in a UTC session. */
  async sql(statements: string, values: unknown[] = []) {
    await this.pool.query(statements, values);
  }

  /** Each row as its values with spaces between them, and `NULL` for none. */
  async rows(sql: string, values: unknown[] = []) {
    const [rows] = await this.pool.query({ sql, values, rowsAsArray: true, typeCast: (field) => field.string('utf8') });
    return (rows as (string | null)[][]).map((row) => row.map((value) => value ?? 'NULL').join(' '));
  }

  /** The rows, with `, ` between them. */
  async value(sql: string, values: unknown[] = []) {
    return (await this.rows(sql, values)).join(', ');
  }

  /** Waits until the query's value is `expected`. */
  async until(sql: string, values: unknown[], expected: string) {
    const waiting = { message: sql, timeout: PATIENCE, intervals: [100, 100, 250] };
    await expect.poll(() => this.value(sql, values), waiting).toBe(expected);
  }

  /** A mark, with which `killSince` ends whatever was started after it. */
  get started() {
    return this.processes.length;
  }

  async killSince(mark: number) {
    await Promise.all(this.processes.splice(mark).map((started) => started.kill()));
  }

  async stop() {
    await this.killSince(0);
    await this.sql(`DROP DATABASE ${this.name}`);
    await this.pool.end();
    await rm(this.folder, { recursive: true, force: true });
  }
}
