import type { QueryEditorProps } from '@grafana/data';
import { InlineField, InlineFieldRow, InlineSwitch, RadioButtonGroup } from '@grafana/ui';
import * as React from 'react';

import type { DataSource } from './datasource';
import { CodeField, labelWidth, TextField } from './fields';
import type { Options, Query } from './types';

const types: { value: Query['queryType']; label: string }[] = [
  { value: 'range', label: 'PromQL range' },
  { value: 'instant', label: 'PromQL instant' },
  { value: 'nrql', label: 'NRQL' },
];

const examples = {
  promql: 'sum by (job) (rate(http_requests_total[$__rate_interval]))',
  nrql: 'SELECT average(cpu.percent) FROM Metric FACET host TIMESERIES $__interval',
};

export function QueryEditor({ query, onChange, onRunQuery }: QueryEditorProps<DataSource, Query, Options>) {
  const tableId = React.useId();
  const choose = (change: Partial<Query>) => {
    onChange({ ...query, ...change });
    onRunQuery();
  };
  const text = (key: 'expr' | 'legendFormat' | 'minStep') => ({
    value: query[key],
    onChange: (value?: string) => onChange({ ...query, [key]: value }),
    onDone: onRunQuery,
  });
  return (
    <>
      <InlineFieldRow>
        <InlineField label="Language" labelWidth={labelWidth}>
          <RadioButtonGroup
            options={types}
            value={query.queryType ?? 'range'}
            onChange={(queryType) => choose({ queryType })}
          />
        </InlineField>
        <InlineField label="As a table">
          <InlineSwitch id={tableId} value={query.table ?? false} onChange={() => choose({ table: !query.table })} />
        </InlineField>
      </InlineFieldRow>
      <CodeField
        {...text('expr')}
        label="Query"
        tooltip="Shift+Enter runs it. NRQL without SINCE or UNTIL follows the time picker."
        placeholder={query.queryType === 'nrql' ? examples.nrql : examples.promql}
      />
      <InlineFieldRow>
        <TextField {...text('legendFormat')} label="Legend" placeholder="{{label}}" />
        <TextField {...text('minStep')} label="Min step" placeholder="auto" width={10} />
      </InlineFieldRow>
    </>
  );
}
