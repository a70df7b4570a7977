import type { QueryEditorProps } from '@grafana/data';
import { InlineField, RadioButtonGroup } from '@grafana/ui';
import * as React from 'react';

import type { DataSource } from './datasource';
import { CodeField, labelWidth, TextField } from './fields';
import type { Options, Query } from './types';

const types: { value: Query['queryType']; label: string }[] = [
  { value: 'labelValues', label: 'Label values' },
  { value: 'labelNames', label: 'Label names' },
  { value: 'nrqlValues', label: 'NRQL' },
];

export function VariableEditor({ query, onChange }: QueryEditorProps<DataSource, Query, Options>) {
  // Grafana runs a variable's query on every change, so typing stays here until it is done.
  const [draft, setDraft] = React.useState<Query>({ queryType: 'labelValues', ...query });
  const text = (key: 'expr' | 'label') => ({
    value: draft[key],
    onChange: (value?: string) => setDraft({ ...draft, [key]: value }),
    onDone: () => onChange(draft),
  });
  const choose = (queryType: Query['queryType']) => {
    setDraft({ ...draft, queryType });
    onChange({ ...draft, queryType });
  };
  return (
    <>
      <InlineField label="Options from" labelWidth={labelWidth}>
        <RadioButtonGroup options={types} value={draft.queryType} onChange={choose} />
      </InlineField>
      {draft.queryType === 'labelValues' && (
        <TextField {...text('label')} label="Label" tooltip="__name__ lists the metrics" placeholder="instance" />
      )}
      {draft.queryType === 'nrqlValues' ? (
        <CodeField {...text('expr')} label="Query" placeholder="SELECT uniques(host) FROM Metric" />
      ) : (
        <CodeField {...text('expr')} label="Selector" tooltip="Optional" placeholder={'up{job="$job"}'} />
      )}
    </>
  );
}
