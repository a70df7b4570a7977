// The shapes of the server's replies. docs/openapi.yaml describes them in full.

export type Labels = Record<string, string>;

export interface Histogram {
  count: string;
  sum: string;
  buckets?: [rule: number, lower: string, upper: string, count: string][];
}

export type Sample = [seconds: number, value: string];
export type HistogramSample = [seconds: number, value: Histogram];

export interface RangeSeries {
  metric: Labels;
  values?: Sample[];
  histograms?: HistogramSample[];
}

export type PromResult =
  | { resultType: "matrix"; result: RangeSeries[] }
  | { resultType: "vector"; result: { metric: Labels; value?: Sample; histogram?: HistogramSample }[] }
  | { resultType: "scalar" | "string"; result: Sample };

export type Cell = string | number | boolean | null | Cell[];

export interface NrqlResult {
  results: Record<string, Cell>[];
  metadata: { columns: string[]; facets: string[]; beginTimeMillis: number; endTimeMillis: number; messages: string[] };
}

export interface ExemplarSeries {
  seriesLabels: Labels;
  exemplars: { labels: Labels; value: string; timestamp: number }[];
}

export interface Cost {
  rowsRead: number;
  bytesRead: number;
  samplesRead: number;
}

export interface Scan extends Cost {
  selector: string;
  minTime: number;
  maxTime: number;
  series: number;
  headSeries: number;
  buckets: number[];
  ranges: { start: string; end: string }[];
  rangeCount: number;
  tablets: number;
}

export interface Explanation extends Cost {
  pushedDown: string[];
  delegated: string[];
  scans: Scan[];
}

export interface Metadata {
  type: string;
  unit: string;
  help: string;
}

export interface Tally {
  name: string;
  value: number;
}

export interface Cardinality {
  headStats: { numSeries: number; numLabelPairs: number };
  seriesCountByMetricName: Tally[];
  labelValueCountByLabelName: Tally[];
  seriesCountByLabelValuePair: Tally[];
  refusedSeriesCountByMetricName: Tally[];
}

export interface Alert {
  labels: Labels;
  annotations: Labels;
  state: string;
  activeAt: string;
  value: string;
}

export interface Rule {
  type: "alerting" | "recording";
  name: string;
  query: string;
  labels: Labels;
  lastError?: string;
  state?: string;
  duration?: number;
  alerts?: Alert[] | null;
}

export interface RuleGroup {
  name: string;
  file: string;
  interval: number;
  rules: Rule[];
}

export interface TabletBound {
  hex?: string;
  bucket?: number;
  day?: string;
  tenant?: string;
  metric?: string;
  promoted?: Labels;
  hidden?: boolean;
}

export interface TabletLoad {
  cellsReadPerSecond: number;
  rowsWrittenPerSecond: number;
}

export interface Tablet {
  table: string;
  tenant?: string;
  start: TabletBound | null;
  end: TabletBound | null;
  bytes: number;
  history: (TabletLoad & { frame: number })[];
}

export interface TabletHistory {
  frames: { start: number; end: number }[];
  tablets: Tablet[];
}
