package demo

import (
	"fmt"
	"math"
	"slices"
)

// convention is a way of naming the requests that a service answers.
type convention struct {
	duration                  metric
	operation, status         string
	successValue, failedValue string
}

// service is a program that runs as two instances.
type service struct {
	name string
	convention
	newHistogram func() latencies
	// failing is the usual share of failures, and fragility how badly an incident hurts, from 0 to 1.
	failing, fragility float64
	operations         []operation
}

type operation struct {
	name string
	// perSecond is the usual rate at one instance, and median the usual latency in seconds.
	perSecond, median float64
}

func shop() []service {
	const help = "Time taken to answer a request."
	web := convention{timer("http_server_request_duration_seconds", "http.server.request.duration", help), "http_route", "http_response_status_code", "200", "500"}
	rpc := convention{timer("rpc_server_call_duration_seconds", "rpc.server.call.duration", help), "rpc_method", "rpc_response_status_code", "OK", "UNAVAILABLE"}
	scraped := convention{timer("http_request_duration_seconds", "", help), "handler", "code", "200", "503"}
	return []service{
		{"frontend", web, newClassic, 0.002, 0.2, []operation{{"/", 30, 0.035}, {"/product/{id}", 22, 0.06}, {"/cart", 8, 0.045}}},
		{"catalog", web, newClassic, 0.001, 0.1, []operation{{"/products", 14, 0.018}, {"/products/{id}", 26, 0.008}}},
		{"checkout", web, newClassic, 0.004, 0.7, []operation{{"/orders", 5, 0.14}, {"/shipping/quote", 7, 0.07}}},
		{"search", web, newNative, 0.04, 0, []operation{{"/search", 9, 0.09}, {"/suggest", 16, 0.012}}},
		{"payments", rpc, newNative, 0.003, 1, []operation{{"shop.Payments/Charge", 5, 0.11}, {"shop.Payments/Refund", 1, 0.16}}},
		{"accounts", scraped, newClassic, 0.001, 0.05, []operation{{"/login", 3, 0.08}, {"/session", 13, 0.004}}},
	}
}

func services() (reporters []reporter) {
	for _, s := range shop() {
		for _, op := range s.operations {
			for instance := 1; instance <= 2; instance++ {
				target := []string{"job", s.name, "instance", fmt.Sprintf("%s-%d", s.name, instance), s.operation, op.name}
				reporters = append(reporters, &endpoint{s, op, target, s.newHistogram(), s.newHistogram()})
			}
		}
	}
	return reporters
}

// endpoint is one operation at one instance of a service.
type endpoint struct {
	service           service
	operation         operation
	target            []string
	succeeded, failed latencies
}

func (e *endpoint) report(m moment, out *recorder) {
	const tracedShare, spread = 0.08, 0.55
	s, trouble := &e.service, e.service.fragility*m.incident()
	requests := int(math.Ceil(m.around(e.operation.perSecond*m.traffic(), 0.05) * Interval.Seconds()))
	median := e.operation.median * (0.7 + 0.3*m.traffic()) * (1 + 4*trouble)
	var slowest float64
	for range requests {
		seconds := m.around(median, spread)
		if m.Float64() < s.failing+0.12*trouble {
			e.failed.observe(seconds)
		} else {
			e.succeeded.observe(seconds)
			slowest = max(slowest, seconds)
		}
	}
	var traced *trace
	if slowest > 0 && m.Float64() < tracedShare {
		traced = &trace{id: fmt.Sprintf("%016x%016x", m.Uint64(), m.Uint64()), seconds: slowest}
	}
	e.succeeded.record(out, s.duration, slices.Concat(e.target, []string{s.status, s.successValue}), traced)
	e.failed.record(out, s.duration, slices.Concat(e.target, []string{s.status, s.failedValue}), nil)
}
