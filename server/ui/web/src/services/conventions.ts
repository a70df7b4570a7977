/** A way in which services report the requests that they answer. */
export interface Convention {
  protocol: "HTTP" | "RPC";
  /** Names the histogram of durations, classic or native. */
  duration: string;
  /** Names a counter of requests, for libraries whose histogram has no status. */
  counter?: string;
  /** Lists the labels that may hold the status, and those that may hold the operation. */
  status: string[];
  operation: string[];
  /** Matches the statuses that are the server's fault. */
  failure: string;
}

const http = { protocol: "HTTP", failure: "5.." } as const;
const otelHttp = { ...http, status: ["http_response_status_code", "http_status_code"], operation: ["http_route"] };
const scrapedHttp = {
  ...http,
  status: ["code", "status", "status_code"],
  operation: ["handler", "route", "path", "uri"],
};

const rpc = {
  protocol: "RPC" as const,
  status: ["rpc_response_status_code", "rpc_grpc_status_code", "grpc_code"],
  operation: ["rpc_method", "grpc_method"],
  // gRPC's codes, by name in either spelling and by number.
  failure: "(?i)unknown|deadline_?exceeded|unimplemented|internal|unavailable|data_?loss|2|4|12|13|14|15",
};

/** For each protocol, a service is shown by the first of these that it follows. */
export const conventions: Convention[] = [
  { ...otelHttp, duration: "http_server_request_duration_seconds" },
  { ...otelHttp, duration: "http_server_duration_milliseconds" },
  { ...otelHttp, duration: "http_server_duration_seconds" },
  { ...scrapedHttp, duration: "http_server_requests_seconds" },
  { ...scrapedHttp, duration: "http_request_duration_seconds", counter: "http_requests_total" },
  { ...rpc, duration: "rpc_server_call_duration_seconds" },
  { ...rpc, duration: "rpc_server_duration_milliseconds" },
  { ...rpc, duration: "grpc_server_handling_seconds", counter: "grpc_server_handled_total" },
];
