import { asSaved, newDataSource, plugin, sentBy, setVariables } from './host.test-support';

import assert from 'node:assert/strict';
import { afterEach, test } from 'node:test';

import type { CustomVariableSupport, DataSourceSettings, QueryEditorProps } from '@grafana/data';
import { cleanup, fireEvent, render, screen } from '@testing-library/react';
import * as React from 'react';

import type { DataSource } from './datasource';
import type { Options, Query, Secrets } from './types';

afterEach(cleanup);

type Settings = DataSourceSettings<Options, Secrets>;
type Editor = React.ComponentType<QueryEditorProps<DataSource, Query, Options>>;

/** Renders an editor whose changes come back to it, as in Grafana, and returns all that it saves. */
function edit<T>(initial: T, editor: (value: T, onChange: (value: T) => void) => React.ReactElement): T[] {
  const saved: T[] = [];
  function Host() {
    const [value, setValue] = React.useState(initial);
    return editor(value, (changed) => {
      saved.push(asSaved(changed));
      setValue(changed);
    });
  }
  render(<Host />);
  return saved;
}

function editQuery(Editor: Editor | undefined, initial: Query) {
  assert.ok(Editor);
  const runs = { count: 0 };
  const saved = edit(initial, (query, onChange) => (
    <Editor datasource={newDataSource()} query={query} onChange={onChange} onRunQuery={() => runs.count++} />
  ));
  return { saved, runs };
}

function editSettings(initial: Partial<Settings>) {
  const { ConfigEditor } = plugin.components;
  assert.ok(ConfigEditor);
  return edit({ url: '', jsonData: {}, secureJsonFields: {}, ...initial } as Settings, (options, onChange) => (
    <ConfigEditor options={options} onOptionsChange={onChange} />
  ));
}

const variableSupport = () => newDataSource().variables as CustomVariableSupport<DataSource, Query, Query, Options>;
const field = (label: string) => screen.getByLabelText<HTMLInputElement>(label);
const type = (label: string, value: string) => fireEvent.change(field(label), { target: { value } });
const click = (label: string) => fireEvent.click(field(label));

void test('the query editor saves each field', () => {
  const { saved } = editQuery(plugin.components.QueryEditor, { refId: 'A' });
  assert.ok(field('PromQL range').checked);
  click('NRQL');
  assert.match(field('Query').placeholder, /^SELECT/);
  type('Query', 'SELECT max(cpu) FROM Metric');
  type('Legend', '{{host}}');
  type('Min step', '1m');
  click('As a table');
  assert.deepEqual(saved.at(-1), {
    refId: 'A',
    queryType: 'nrql',
    expr: 'SELECT max(cpu) FROM Metric',
    legendFormat: '{{host}}',
    minStep: '1m',
    table: true,
  });
});

void test('a query runs on Shift+Enter, after an edit and on a choice, but not on each key', () => {
  const { runs } = editQuery(plugin.components.QueryEditor, { refId: 'A', expr: 'up' });
  fireEvent.blur(field('Query'));
  type('Query', 'sum(up)');
  fireEvent.keyDown(field('Query'), { key: 'Enter' });
  assert.equal(runs.count, 0);
  fireEvent.keyDown(field('Query'), { key: 'Enter', shiftKey: true });
  fireEvent.blur(field('Query'));
  assert.equal(runs.count, 1);
  type('Legend', 'all');
  fireEvent.blur(field('Legend'));
  click('PromQL instant');
  assert.equal(runs.count, 3);
});

void test('the variable editor saves a finished edit, and shows the fields of its type', () => {
  // Grafana starts a new variable with an empty string for its query.
  const { saved } = editQuery(variableSupport().editor, '' as unknown as Query);
  type('Label', 'instance');
  type('Selector', 'up');
  assert.equal(saved.length, 0);
  fireEvent.blur(field('Selector'));
  assert.deepEqual(saved.at(-1), { queryType: 'labelValues', label: 'instance', expr: 'up' });

  click('NRQL');
  assert.equal(saved.at(-1)?.queryType, 'nrqlValues');
  assert.equal(screen.queryByLabelText('Label'), null);
  assert.equal(field('Query').value, 'up');
});

void test('the configuration editor keeps secrets apart from the settings', () => {
  const saved = editSettings({});
  type('URL', 'https://salar.example.com');
  type('Token', 'salar_secret');
  type('Tenant', 'acme');
  type('Scrape interval', '1m');
  type('Scrape interval', '');
  type('Timeout', '90');
  assert.equal(screen.queryByLabelText('CA certificate'), null);
  click('Own authority');
  type('CA certificate', 'authority');
  click('Client identity');
  type('Client certificate', 'certificate');
  type('Client key', 'key');

  assert.equal(field('Token').type, 'password');
  const { url, jsonData, secureJsonData } = saved.at(-1) ?? {};
  assert.deepEqual(
    { url, jsonData, secureJsonData },
    {
      url: 'https://salar.example.com',
      jsonData: { tenant: 'acme', timeout: 90, tlsAuthWithCACert: true, tlsAuth: true },
      secureJsonData: {
        token: 'salar_secret',
        tlsCACert: 'authority',
        tlsClientCert: 'certificate',
        tlsClientKey: 'key',
      },
    },
  );
});

void test('a saved token stays until it is reset', () => {
  const saved = editSettings({ secureJsonFields: { token: true } });
  assert.ok(field('Token').disabled);
  type('Tenant', 'acme');
  assert.equal(saved.at(-1)?.secureJsonData, undefined);
  fireEvent.click(screen.getByText('Reset'));
  assert.deepEqual(saved.at(-1)?.secureJsonData, { token: '' });
  assert.ok(!field('Token').disabled);
});

void test("variables' values travel beside the query, unless it names a format", async () => {
  setVariables({ job: 'a"b', hosts: ['x', 'y'], filter: 'zone="eu"', step: '5m' });
  const source = newDataSource();
  const [sent] = await sentBy((request) => source.query(request), {
    refId: 'A',
    expr: 'rate(m{job="$job", host=~"${hosts}", ${filter:raw}}[$__rate_interval])',
    minStep: '$step',
  });
  assert.equal(sent?.expr, 'rate(m{job="$job", host=~"${hosts}", zone="eu"}[$__rate_interval])');
  assert.deepEqual(sent.variables, { $job: ['a"b'], '${hosts}': ['x', 'y'] });
  assert.equal(sent.minStep, '5m');

  // Explore and alert rules get the query from a dashboard, but not its variables.
  setVariables({});
  assert.deepEqual(asSaved(source.applyTemplateVariables(sent, {}).variables), sent.variables);
});

void test("a variable's query goes to the backend, and may use other variables", async () => {
  setVariables({ job: 'web' });
  const [sent] = await sentBy(variableSupport().query.bind(null), {
    refId: '',
    label: 'instance',
    expr: '{job="$job"}',
  });
  assert.equal(sent?.queryType, 'labelValues');
  assert.equal(sent.refId, 'options');
  assert.deepEqual(sent.variables, { $job: ['web'] });
});

void test('an empty query is not run', () => {
  const source = newDataSource();
  assert.ok(!source.filterQuery({ refId: 'A', expr: ' ' }));
  assert.ok(source.filterQuery({ refId: 'A', expr: 'up' }));
  assert.ok(source.filterQuery({ refId: 'A', queryType: 'labelNames' }));
});
