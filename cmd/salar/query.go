package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/salar/salar/internal/client"
	"github.com/salar/salar/query/nrql"
)

// The exit codes of a query, beside 0 for success and 1 for any other failure.
const (
	exitBadQuery    = 2
	exitUnavailable = 3
	exitDenied      = 4
	exitEmpty       = 5
)

// defaultSteps is about how many points a range gets when no step is given.
const defaultSteps = 250

type queryCommand struct {
	client.Flags `embed:""`

	Query       string         `arg:"" help:"PromQL or NRQL, in quotes; - reads it from standard input."`
	Output      string         `default:"table" enum:"table,json,csv" help:"Format: table, json or csv." short:"o"`
	Time        string         `help:"Time of the query (default now): RFC 3339, a date, seconds since 1970, or an age such as 90m." placeholder:"TIME" xor:"start,end"`
	Start       string         `help:"Start of a PromQL range, spelled as --time is." placeholder:"TIME" xor:"start"`
	End         string         `help:"End of the range (default now)." placeholder:"TIME" xor:"end"`
	Step        model.Duration `help:"Step of the range (default: about 250 points)." placeholder:"DURATION"`
	Timeout     model.Duration `help:"Give up sooner than the server would." placeholder:"DURATION"`
	Explain     bool           `help:"Print, as JSON, what the query reads in place of its answer."`
	FailOnEmpty bool           `help:"Exit with 5 if the answer has no rows."`
}

// Help is kong's hook for the text under the usage line.
func (*queryCommand) Help() string {
	return "Exit codes: 2, the query is invalid or past a limit; 3, the server is down, overloaded or out of time; 4, access is denied; 5, see --fail-on-empty."
}

// Run sends the query and prints its answer, with any warnings on standard error.
func (c *queryCommand) Run(ctx context.Context, std streams) error {
	if c.Query == "-" {
		text, err := io.ReadAll(std.in)
		if err != nil {
			return err
		}
		c.Query = string(text)
	}
	isNRQL := nrql.Detect(c.Query)
	request, err := c.request(isNRQL, time.Now())
	if err != nil {
		return exitError{err, exitBadQuery}
	}
	server, err := c.Client()
	if err != nil {
		return err
	}
	var data json.RawMessage
	notes, err := server.Call(ctx, request, &data)
	if err != nil {
		return exitError{err, exitCodeOf(err)}
	}
	if c.Explain {
		return writeJSON(std.out, data)
	}
	tabulate := tabulatePromQL
	if isNRQL {
		tabulate = tabulateNRQL
	}
	answer, err := tabulate(data)
	if err != nil {
		return fmt.Errorf("reading the answer: %w", err)
	}
	for _, note := range append(notes, answer.notes...) {
		fmt.Fprintln(std.err, "warning:", client.Printable(note))
	}
	return c.print(std, data, answer)
}

func (c *queryCommand) print(std streams, data json.RawMessage, answer *answerTable) error {
	var err error
	switch {
	case c.Output == "json":
		err = writeJSON(std.out, data)
	case c.Output == "csv":
		err = answer.writeCSV(std.out)
	case !answer.empty:
		err = answer.writeAligned(std.out)
	case !c.FailOnEmpty:
		fmt.Fprintln(std.err, "no results")
	}
	if err == nil && answer.empty && c.FailOnEmpty {
		return exitError{errors.New("no results"), exitEmpty}
	}
	return err
}

func (c *queryCommand) request(isNRQL bool, now time.Time) (client.Request, error) {
	params, path := url.Values{"query": {c.Query}}, "query"
	if c.Timeout > 0 {
		params.Set("timeout", c.Timeout.String())
	}
	var err error
	switch isRange := c.Start != "" || c.End != "" || c.Step != 0; {
	case isRange && isNRQL:
		err = errors.New("--start, --end and --step are for PromQL; NRQL has SINCE, UNTIL and TIMESERIES")
	case isRange:
		path, err = "query_range", c.setRange(params, now)
	case c.Time != "":
		_, err = setTime(params, "time", c.Time, now)
	}
	if isNRQL {
		path = "nrql"
	}
	if c.Explain {
		path = "explain"
	}
	return client.Form("/api/v1/"+path, params), err
}

func (c *queryCommand) setRange(params url.Values, now time.Time) error {
	if c.Start == "" {
		return errors.New("a range needs --start")
	}
	start, startErr := setTime(params, "start", c.Start, now)
	end, endErr := setTime(params, "end", c.End, now)
	step := c.Step
	if step == 0 {
		step = model.Duration(max((end.Sub(start) / defaultSteps).Round(time.Second), time.Second))
	}
	params.Set("step", step.String())
	return errors.Join(startErr, endErr)
}

// setTime sets the parameter that has the same name as a flag.
func setTime(params url.Values, name, text string, now time.Time) (time.Time, error) {
	t, ok := parseMoment(text, now)
	if !ok {
		return t, fmt.Errorf("--%s %q is not a time such as 2025-03-01T12:00:00Z, 2025-03-01, 1740830400 or 90m", name, text)
	}
	params.Set(name, strconv.FormatFloat(float64(t.UnixMilli())/1000, 'f', -1, 64))
	return t, nil
}

func parseMoment(text string, now time.Time) (time.Time, bool) {
	if text == "" || text == "now" {
		return now, true
	}
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		return time.UnixMilli(int64(math.Round(seconds * 1000))), math.Abs(seconds) < 1e15
	}
	if age, err := model.ParseDuration(strings.TrimPrefix(text, "-")); err == nil {
		return now.Add(-time.Duration(age)), true
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// exitError gives kong the code to exit with.
type exitError struct {
	error

	code int
}

func (e exitError) ExitCode() int { return e.code }

func exitCodeOf(err error) int {
	if errors.As(err, new(*client.UnreachableError)) {
		return exitUnavailable
	}
	if refusal, ok := errors.AsType[*client.StatusError](err); ok {
		switch refusal.Code {
		case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
			return exitBadQuery
		case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return exitUnavailable
		case http.StatusUnauthorized, http.StatusForbidden:
			return exitDenied
		}
	}
	return 1
}
