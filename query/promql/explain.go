package promql

// Explanation says how a query was evaluated and what it read.
type Explanation struct {
	// PushedDown lists the largest subexpressions that were evaluated on columns.
	PushedDown []string `json:"pushedDown"`
	// Engine says whether Prometheus's engine had to evaluate the rest.
	Engine bool   `json:"engine"`
	Scans  []Scan `json:"scans"`

	RowsRead    int64 `json:"rowsRead"`
	BytesRead   int64 `json:"bytesRead"`
	SamplesRead int64 `json:"samplesRead"`
}

// Scan is the reading of one selector.
type Scan struct {
	Selector string `json:"selector"`
	// MinTime and MaxTime bound the samples read, in milliseconds.
	MinTime    int64 `json:"minTime"`
	MaxTime    int64 `json:"maxTime"`
	Series     int   `json:"series"`
	HeadSeries int   `json:"headSeries"`
	Buckets    []int `json:"buckets"`
	// Ranges holds the first row ranges of RangeCount.
	Ranges     []RowRange `json:"ranges"`
	RangeCount int        `json:"rangeCount"`
	Tablets    int        `json:"tablets"`

	RowsRead    int64 `json:"rowsRead"`
	BytesRead   int64 `json:"bytesRead"`
	SamplesRead int64 `json:"samplesRead"`
}

// RowRange is a range of row keys, with the bytes that are not printable ASCII escaped.
type RowRange struct {
	Start string `json:"start"`
	End   string `json:"end"`
}
