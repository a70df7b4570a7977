package main

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/bench/fleet"
)

// lines returns the report's lines with the table's padding taken out.
func lines(r *report) []string {
	return strings.Split(regexp.MustCompile(`(?m)\|$`).ReplaceAllString(regexp.MustCompile(`  +`).ReplaceAllString(r.String(), "|"), ""), "\n")
}

func TestRatiosAreHeldToTheirGoals(t *testing.T) {
	var r report
	r.compare("cost", unit{format: seconds}, figures{salar: 250.1e-9, victoria: 1e-6}, victoria, goal{4, 7})
	r.compare("rate", unit{format: count, higherIsBetter: true}, figures{salar: 6e6, victoria: 1e6, prometheus: 9e6}, victoria, goal{3, 6})
	r.compare("alone", unit{format: byteSize}, figures{salar: 1 << 20}, victoria, goal{2, 4})
	require.Subset(t, lines(&r), []string{
		"cost|250.1 ns|1 µs|-|3.99x|victoria|4x|7x|MISSED",
		"rate|6 M|1 M|9 M|6.00x|victoria|3x|6x|aim met",
		"alone|1.0 MiB|-|-|-|victoria|2x|4x",
	})
}

func TestAWorkloadThatPanicsLosesNoResults(t *testing.T) {
	var b bench
	b.runWorkload(t.Context(), workload{name: "first", run: func(b *bench, _ context.Context, _ size) error {
		b.report.compare("cost", unit{format: seconds}, figures{salar: 1, victoria: 2}, victoria, goal{})
		panic("broken")
	}})
	require.Contains(t, lines(&b.report), "cost|1 s|2 s|-|2.00x|victoria|-|-")
	require.Len(t, b.report.failures, 1)
	require.Contains(t, b.report.failures[0], "first: panic: broken")
	require.Empty(t, b.report.since(b.report.mark()).String())
}

func vector(value string) []byte {
	return []byte(`{"status":"success","data":{"resultType":"vector","result":[{"metric":{},"value":[1,"` + value + `"]}]}}`)
}

// timedSuite has two queries, at each of which a different peer is the faster.
func timedSuite(salarAnswer []byte) *suite {
	b := &bench{options: options{Queries: regexp.MustCompile("."), Stores: allStores()}}
	s := b.newSuite("deep", fleet.New(fleet.Config{Interval: time.Minute}), 1, []query{{name: "a"}, {name: "b"}})
	s.timings["a"] = map[storeName]timing{salar: {median: 1, answer: vector("1")}, victoria: {median: 16, answer: vector("1.1")}, prometheus: {median: 64, answer: vector("1")}}
	s.timings["b"] = map[storeName]timing{salar: {median: 4, answer: salarAnswer}, victoria: {median: 64, answer: vector("2")}, prometheus: {median: 2, answer: vector("2")}}
	s.reportAgainstPeers(goal{2, 4})
	return s
}

func TestEachQueryIsHeldToItsFasterPeer(t *testing.T) {
	r := &timedSuite(vector("2")).bench.report
	require.Empty(t, r.failures)
	require.Subset(t, lines(r), []string{
		"deep: a|1 s|16 s|64 s|16.00x|faster peer|1x|-|met",
		"deep: geometric mean|2 s|32 s|11.31 s|2.82x|faster peer|2x|4x|met",
		"deep: worst, b|4 s|64 s|2 s|0.50x|faster peer|1x|-|MISSED",
	})
}

func TestAWrongAnswerFailsTheRunAndEarnsNoRatio(t *testing.T) {
	for want, answer := range map[string][]byte{
		"got 2.001":           vector("2.001"),
		"the answer is empty": []byte(`{"data":{"resultType":"vector","result":[]}}`),
		"unexpected end":      []byte(`{"data":`),
	} {
		r := &timedSuite(answer).bench.report
		require.Len(t, r.failures, 1)
		require.Contains(t, r.failures[0], want)
		require.Subset(t, lines(r), []string{
			"deep: geometric mean|-|32 s|11.31 s|-|faster peer|2x|4x",
			"deep: worst, b|-|64 s|2 s|-|faster peer|1x|-",
		})
	}
}

func TestLookupsAreComparedAsSets(t *testing.T) {
	reference, err := decodeAnswer([]byte(`{"data":["a","b"]}`))
	require.NoError(t, err)
	require.NoError(t, checkAnswer(reference, []byte(`{"data":["b","a"]}`)))
	require.ErrorContains(t, checkAnswer(reference, []byte(`{"data":["a","c"]}`)), `"b"} is missing`)
}
