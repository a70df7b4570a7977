// Package export writes series as JSON lines that import back exactly. The form is
// VictoriaMetrics's, with more keys for what that store does not keep.
package export

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// Path is where the handler is served, for GET and POST.
const Path = "/api/v1/export"

// maxConcurrent is small because each export holds its selection, and a series' whole history.
const maxConcurrent = 4

// SelectorParser parses a series selector within the server's limits.
type SelectorParser interface {
	ParseSelector(selector string) ([]*labels.Matcher, error)
}

type handler struct {
	store   scan.Store
	parser  SelectorParser
	running chan struct{}
}

// NewHandler returns the handler of Path. Its parameters are match[], start and end.
func NewHandler(store scan.Store, parser SelectorParser) http.Handler {
	return &handler{store: store, parser: parser, running: make(chan struct{}, maxConcurrent)}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query, err := h.parse(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	select {
	case h.running <- struct{}{}:
		defer func() { <-h.running }()
	default:
		retryLater(w, fmt.Errorf("the limit of %d exports at once is reached", maxConcurrent))
		return
	}
	selection, err := h.store.Select(r.Context(), query)
	if err != nil {
		retryLater(w, err)
		return
	}
	defer selection.Close()

	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	buffered := bufio.NewWriterSize(w, 64<<10)
	out := NewWriter(buffered)
	if err := h.write(r.Context(), out, query, selection); err != nil {
		// The status has gone. The last line tells a person, and the broken connection a program,
		// that the export is incomplete; if either cannot be sent, the client has left.
		_ = errors.Join(out.writeAlone("error", err.Error()), buffered.Flush(), http.NewResponseController(w).Flush())
		panic(http.ErrAbortHandler)
	}
	_ = buffered.Flush() // a client that has left needs no answer
}

func retryLater(w http.ResponseWriter, err error) {
	w.Header().Set("Retry-After", "2")
	http.Error(w, err.Error(), http.StatusServiceUnavailable)
}

func (h *handler) parse(r *http.Request) (series.Query, error) {
	query := series.Query{Tenant: tenant.FromContext(r.Context()), Hidden: true, RawDeltas: true}
	if err := r.ParseForm(); err != nil {
		return query, err
	}
	if len(r.Form["match[]"]) == 0 {
		return query, errors.New("no match[] parameter: name at least one selector")
	}
	for _, text := range r.Form["match[]"] {
		matchers, err := h.parser.ParseSelector(text)
		if err != nil {
			return query, fmt.Errorf("invalid selector: %w", err)
		}
		query.Selectors = appendWithHidden(query.Selectors, matchers)
	}
	var startErr, endErr error
	query.Min, startErr = parseTime(r.Form, "start", math.MinInt64)
	query.Max, endErr = parseTime(r.Form, "end", math.MaxInt64)
	if err := errors.Join(startErr, endErr); err != nil || query.Min <= query.Max {
		return query, err
	}
	return query, errors.New("end is before start")
}

// appendWithHidden adds a selector and, if it names a family or its count, those of its hidden series.
func appendWithHidden(selectors [][]*labels.Matcher, matchers []*labels.Matcher) [][]*labels.Matcher {
	selectors = append(selectors, matchers)
	at := slices.IndexFunc(matchers, func(m *labels.Matcher) bool {
		return m.Name == model.MetricNameLabel && m.Type == labels.MatchEqual
	})
	if at < 0 {
		return selectors
	}
	family := strings.TrimSuffix(matchers[at].Value, "_count")
	for _, role := range []series.Role{series.Min, series.Max} {
		hidden := slices.Clone(matchers)
		hidden[at] = labels.MustNewMatcher(labels.MatchEqual, model.MetricNameLabel, series.HiddenName(family, role))
		selectors = append(selectors, hidden)
	}
	return selectors
}

func parseTime(form url.Values, name string, fallback int64) (int64, error) {
	text := form.Get(name)
	if text == "" {
		return fallback, nil
	}
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(seconds) < 1e15 {
		return int64(math.Round(seconds * 1000)), nil
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return 0, fmt.Errorf("invalid %s %.100q: use RFC 3339 or seconds since 1970", name, text)
	}
	return t.UnixMilli(), nil
}

func (h *handler) write(ctx context.Context, out *Writer, query series.Query, selection scan.Selection) error {
	families := map[string]bool{}
	for part := range selection.Parts() {
		err := selection.Read(ctx, part, nil, func(i int, samples *codec.Samples) error {
			noteFamilies(families, selection.Label(i, model.MetricNameLabel))
			out.StartSeries(selection.Labels(i), selection.Traits(i))
			return out.WriteSamples(samples)
		})
		if err != nil {
			return err
		}
	}
	err := selection.ReadExemplars(ctx, func(i int, exemplars []exemplar.Exemplar) error {
		out.StartSeries(selection.Labels(i), selection.Traits(i))
		return out.WriteExemplars(exemplars)
	})
	if err != nil {
		return err
	}
	known, err := h.store.Metadata(ctx, query.Tenant)
	for _, m := range known {
		if err == nil && (families[m.Family] || selectsName(query.Selectors, m.Family)) {
			err = out.WriteMetadata(m)
		}
	}
	return err
}

// noteFamilies adds the families that a series of this name may belong to.
func noteFamilies(families map[string]bool, name string) {
	name, _ = series.SplitHiddenName(name)
	families[name] = true
	switch cut := max(strings.LastIndexByte(name, '_'), 0); name[cut:] {
	case "_total", "_bucket", "_sum", "_count", "_gsum", "_gcount", "_created", "_info":
		families[name[:cut]] = true
	}
}

// selectsName reports whether the name alone meets a selector.
func selectsName(selectors [][]*labels.Matcher, name string) bool {
	return slices.ContainsFunc(selectors, func(matchers []*labels.Matcher) bool {
		return !slices.ContainsFunc(matchers, func(m *labels.Matcher) bool {
			return m.Name != model.MetricNameLabel || !m.Matches(name)
		})
	})
}
