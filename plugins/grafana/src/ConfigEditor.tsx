import type { DataSourcePluginOptionsEditorProps } from '@grafana/data';
import { FieldSet, InlineField, InlineSwitch, SecretInput, SecretTextArea } from '@grafana/ui';
import * as React from 'react';

import { labelWidth, TextField } from './fields';
import type { Options, Secrets } from './types';

export function ConfigEditor({ options, onOptionsChange }: DataSourcePluginOptionsEditorProps<Options, Secrets>) {
  const { jsonData, secureJsonData, secureJsonFields } = options;
  const set = (change: Options) => onOptionsChange({ ...options, jsonData: { ...jsonData, ...change } });

  // Grafana never sends a saved secret back to the browser, only that there is one.
  const secret = (key: keyof Secrets) => {
    const change = (value: string) =>
      onOptionsChange({
        ...options,
        secureJsonData: { ...secureJsonData, [key]: value },
        secureJsonFields: { ...secureJsonFields, [key]: false },
      });
    return {
      id: `salar-${key}`,
      isConfigured: secureJsonFields[key] ?? false,
      value: secureJsonData?.[key] ?? '',
      onChange: (event: React.FormEvent<HTMLInputElement | HTMLTextAreaElement>) => change(event.currentTarget.value),
      onReset: () => change(''),
    };
  };
  const pem = (label: string, key: keyof Secrets) => (
    <InlineField label={label} labelWidth={labelWidth}>
      <SecretTextArea {...secret(key)} cols={45} rows={5} placeholder="-----BEGIN …" />
    </InlineField>
  );
  const toggle = (label: string, key: 'tlsAuth' | 'tlsAuthWithCACert') => (
    <InlineField label={label} labelWidth={labelWidth}>
      <InlineSwitch
        id={`salar-${key}`}
        value={jsonData[key] ?? false}
        onChange={() => set({ [key]: !jsonData[key] })}
      />
    </InlineField>
  );

  return (
    <>
      <FieldSet label="Connection">
        <TextField
          label="URL"
          placeholder="http://localhost:9470"
          value={options.url}
          onChange={(url = '') => onOptionsChange({ ...options, url })}
        />
        <InlineField label="Token" labelWidth={labelWidth} tooltip="Needs the right to read, if the server has tokens">
          <SecretInput {...secret('token')} width={40} placeholder="salar_…" />
        </InlineField>
        <TextField
          label="Tenant"
          placeholder="The token's own"
          value={jsonData.tenant}
          onChange={(tenant) => set({ tenant })}
        />
      </FieldSet>
      <FieldSet label="Queries">
        <TextField
          label="Scrape interval"
          tooltip="How often samples arrive: the least step, and a quarter of the least $__rate_interval"
          placeholder="15s"
          value={jsonData.timeInterval}
          onChange={(timeInterval) => set({ timeInterval })}
        />
        <TextField
          label="Timeout"
          tooltip="In seconds"
          type="number"
          placeholder="30"
          value={jsonData.timeout?.toString()}
          onChange={(text) => set({ timeout: text === undefined ? undefined : Number(text) })}
        />
      </FieldSet>
      <FieldSet label="TLS">
        {toggle('Own authority', 'tlsAuthWithCACert')}
        {jsonData.tlsAuthWithCACert && pem('CA certificate', 'tlsCACert')}
        {toggle('Client identity', 'tlsAuth')}
        {jsonData.tlsAuth && pem('Client certificate', 'tlsClientCert')}
        {jsonData.tlsAuth && pem('Client key', 'tlsClientKey')}
      </FieldSet>
    </>
  );
}
