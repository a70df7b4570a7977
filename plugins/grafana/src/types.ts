import type { DataSourceJsonData } from '@grafana/data';
import type { DataQuery } from '@grafana/schema';

/** The backend reads this in datasource/query.go. */
export interface Query extends DataQuery {
  queryType?: 'range' | 'instant' | 'nrql' | 'labelValues' | 'labelNames' | 'nrqlValues';
  expr?: string;
  label?: string;
  legendFormat?: string;
  minStep?: string;
  table?: boolean;
  /** The values of template variables, by their references as written. */
  variables?: Record<string, string[]>;
}

/** The TLS settings and the timeout have the names that Grafana's plugin SDK reads. */
export interface Options extends DataSourceJsonData {
  tenant?: string;
  timeInterval?: string;
  timeout?: number;
  tlsAuth?: boolean;
  tlsAuthWithCACert?: boolean;
}

export interface Secrets {
  token?: string;
  tlsCACert?: string;
  tlsClientCert?: string;
  tlsClientKey?: string;
}
