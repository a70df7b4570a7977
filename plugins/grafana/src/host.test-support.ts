// Stands in for Grafana's page: loads the built module.js against Grafana's real packages.
import './browser.test-support';

import { readFileSync } from 'node:fs';
import { runInNewContext } from 'node:vm';

import * as data from '@grafana/data';
import * as runtime from '@grafana/runtime';
import * as ui from '@grafana/ui';
import * as React from 'react';
import { lastValueFrom, type Observable, of } from 'rxjs';

import type { DataSource } from './datasource';
import type * as entry from './module';
import type { Options, Query } from './types';

function load(): typeof entry {
  const provided: Record<string, unknown> = {
    react: React,
    '@grafana/data': data,
    '@grafana/runtime': runtime,
    '@grafana/ui': ui,
  };
  let exported: unknown;
  runInNewContext(readFileSync('build/plugin/module.js', 'utf8'), {
    define: (names: string[], factory: (...modules: unknown[]) => unknown) => {
      exported = factory(...names.map((name) => provided[name]));
    },
  });
  return exported as typeof entry;
}

export const { plugin } = load();

export function newDataSource(): DataSource {
  const settings = { id: 1, uid: 'salar', type: 'salar-metrics-datasource', jsonData: {} };
  return new plugin.DataSourceClass(settings as data.DataSourceInstanceSettings<Options>);
}

/** Gives the dashboard its variables. Like Grafana, it uses a callback only if no format is named. */
export function setVariables(variables: Record<string, string | string[]>) {
  const replace = (text: string, _: unknown, format?: (value: unknown) => string) =>
    text.replace(/\$\{(\w+)(:raw)?\}|\$(\w+)/g, (match, braced?: string, raw?: string, bare?: string) => {
      const value = variables[braced ?? bare ?? ''];
      if (value === undefined) {
        return match;
      }
      return format && !raw ? format(value) : String(value);
    });
  runtime.setTemplateSrv({ replace } as runtime.TemplateSrv);
}

/** Returns the queries that a request sends to Grafana's server. */
export async function sentBy(
  run: (request: data.DataQueryRequest<Query>) => Observable<data.DataQueryResponse>,
  target: Query,
): Promise<Query[]> {
  let sent: Query[] = [];
  const fetch = (request: runtime.BackendSrvRequest) => {
    sent = asSaved((request.data as { queries: Query[] }).queries);
    return of({ data: { results: {} } });
  };
  runtime.setBackendSrv({ fetch } as unknown as runtime.BackendSrv);
  const request = { targets: [target], range: data.getDefaultTimeRange(), scopedVars: {} };
  await lastValueFrom(run(request as data.DataQueryRequest<Query>));
  return sent;
}

/** Returns a value as it is after a trip through JSON. */
export function asSaved<T>(value: T): T {
  return JSON.parse(JSON.stringify(value)) as T;
}
