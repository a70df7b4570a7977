import {
  CustomVariableSupport,
  type DataQueryRequest,
  type DataSourceInstanceSettings,
  type ScopedVars,
} from '@grafana/data';
import { DataSourceWithBackend, getTemplateSrv } from '@grafana/runtime';

import type { Options, Query } from './types';
import { VariableEditor } from './VariableEditor';

/** Matches $name and ${name}, as the backend does. */
const references = /\$\w+|\$\{[^{}]+\}/g;

export class DataSource extends DataSourceWithBackend<Query, Options> {
  constructor(settings: DataSourceInstanceSettings<Options>) {
    super(settings);
    // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- CustomVariableSupport is another member of the union.
    this.variables = new Variables(this);
  }

  override filterQuery(query: Query): boolean {
    return query.queryType === 'labelValues' || query.queryType === 'labelNames' || Boolean(query.expr?.trim());
  }

  override getQueryDisplayText(query: Query): string {
    return query.expr ?? '';
  }

  /**
   * Sends variables' values beside the query, for the backend to quote to suit each place. Grafana
   * skips the callback for a format such as ${name:raw} and for a custom "All" value, both of which
   * are the dashboard author's own text and so go in as they are.
   */
  override applyTemplateVariables(query: Query, scopedVars: ScopedVars): Query {
    const templates = getTemplateSrv();
    const variables = { ...query.variables };
    const expr = query.expr?.replace(references, (reference) =>
      templates.replace(reference, scopedVars, (value: unknown) => {
        variables[reference] = [value].flat().map(String);
        return reference;
      }),
    );
    const plain = (text?: string) => text && templates.replace(text, scopedVars);
    return {
      ...query,
      expr,
      variables,
      label: plain(query.label),
      legendFormat: plain(query.legendFormat),
      minStep: plain(query.minStep),
    };
  }
}

class Variables extends CustomVariableSupport<DataSource, Query, Query, Options> {
  editor = VariableEditor;

  constructor(private readonly source: DataSource) {
    super();
  }

  // A property, because Grafana calls it apart from its object.
  query = (request: DataQueryRequest<Query>) => {
    const targets = request.targets.map((target): Query => ({ queryType: 'labelValues', ...target, refId: 'options' }));
    return this.source.query({ ...request, targets });
  };
}
