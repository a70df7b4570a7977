package codec

const (
	// Histogram blocks are short because a query decodes every bucket of one.
	maxBlockHistograms = 256
	// maxGridCells bounds the values in a block of more than one histogram.
	maxGridCells = 1 << 18
)

// The fields of a histogram, in the order of their cells; the buckets come last.
const (
	sumField = iota
	countField
	zeroCountField
	positiveField
	negativeField

	scalarFields = positiveField
)

// columnKey names a field, or a bucket, in the histograms of one form.
type columnKey struct {
	index int64
	field int32
	float bool
}

type gridColumn struct {
	float bool
	// The column's cells run from start to end; next is where the current histogram's is.
	start, end, next int
}

// shapeRun is the consecutive histograms of one shape.
type shapeRun struct {
	shape
	count int
	// first is where the numbers of its fields' columns start in the grid's slots.
	first int
}

func (s *shape) fields() int { return scalarFields + s.buckets[0] + s.buckets[1] }

// grid turns a block's histograms into columns: one for each field and each bucket index, holding
// a cell for every histogram that has it. A bucket thus keeps its column when spans change.
type grid struct {
	runs    []shapeRun
	numbers map[columnKey]int32
	slots   []int32
	columns []gridColumn
	cells   []int64
}

func histogramBlockLimit(histograms []Histogram) int {
	widest := 1
	for _, h := range histograms {
		if !h.IsZero() {
			s := shapeOf(h)
			widest = max(widest, s.fields())
		}
	}
	return min(max(maxGridCells/widest, 1), maxBlockHistograms)
}

// arrange lays out the columns for the runs, in order of first appearance.
func (g *grid) arrange() {
	if g.numbers == nil {
		g.numbers = map[columnKey]int32{}
	}
	clear(g.numbers)
	g.slots, g.columns = g.slots[:0], g.columns[:0]
	for i := range g.runs {
		run := &g.runs[i]
		run.first = len(g.slots)
		for field := range int32(scalarFields) {
			g.addSlot(run, field, 0)
		}
		g.addBuckets(run, 0)
		g.addBuckets(run, 1)
	}
	cells := 0
	for i := range g.columns {
		c := &g.columns[i]
		c.start, c.next, c.end = cells, cells, cells+c.end
		cells = c.end
	}
	g.cells = extend(g.cells[:0], cells)
}

// addBuckets gives the buckets of a side rising indexes, even if its spans are not valid.
func (g *grid) addBuckets(run *shapeRun, side int) {
	spans := run.spans[side]
	var index, left int64
	for bucket := range run.buckets[side] {
		for ; left == 0 && len(spans) > 0; spans = spans[1:] {
			if spans[0].Offset > 0 || bucket == 0 {
				index += int64(spans[0].Offset)
			}
			left = int64(spans[0].Length)
		}
		g.addSlot(run, int32(positiveField+side), index)
		index++
		left--
	}
}

func (g *grid) addSlot(run *shapeRun, field int32, index int64) {
	key := columnKey{index: index, field: field, float: run.float}
	number, ok := g.numbers[key]
	if !ok {
		number = int32(len(g.columns))
		g.numbers[key] = number
		g.columns = append(g.columns, gridColumn{float: run.float || field == sumField})
	}
	g.slots = append(g.slots, number)
	g.columns[number].end += run.count
}

func (g *grid) slotsOf(run *shapeRun) []int32 { return g.slots[run.first:][:run.fields()] }

// cell returns the next cell of a column.
func (g *grid) cell(number int32) *int64 {
	c := &g.columns[number]
	c.next++
	return &g.cells[c.next-1]
}

// put fills a histogram's cells. The integer form stores its buckets' own counts, and only the
// part of its total that they do not explain.
func (g *grid) put(slots []int32, h Histogram) {
	buckets := slots[scalarFields:]
	if f := h.Float; f != nil {
		*g.cell(slots[sumField]), *g.cell(slots[countField]) = toBits(f.Sum), toBits(f.Count)
		*g.cell(slots[zeroCountField]) = toBits(f.ZeroCount)
		for _, side := range [2][]float64{f.PositiveBuckets, f.NegativeBuckets} {
			for i, count := range side {
				*g.cell(buckets[i]) = toBits(count)
			}
			buckets = buckets[len(side):]
		}
		return
	}
	total := int64(h.Int.ZeroCount)
	for _, side := range [2][]int64{h.Int.PositiveBuckets, h.Int.NegativeBuckets} {
		count := int64(0)
		for i, step := range side {
			count += step
			total += count
			*g.cell(buckets[i]) = count
		}
		buckets = buckets[len(side):]
	}
	*g.cell(slots[sumField]), *g.cell(slots[countField]) = toBits(h.Int.Sum), int64(h.Int.Count)-total
	*g.cell(slots[zeroCountField]) = int64(h.Int.ZeroCount)
}

// get is the reverse of put, for a histogram that already has its shape.
func (g *grid) get(slots []int32, h Histogram) {
	sum, count, zeroCount := *g.cell(slots[sumField]), *g.cell(slots[countField]), *g.cell(slots[zeroCountField])
	buckets := slots[scalarFields:]
	if f := h.Float; f != nil {
		f.Sum, f.Count, f.ZeroCount = fromBits(sum), fromBits(count), fromBits(zeroCount)
		for _, side := range [2][]float64{f.PositiveBuckets, f.NegativeBuckets} {
			for i := range side {
				side[i] = fromBits(*g.cell(buckets[i]))
			}
			buckets = buckets[len(side):]
		}
		return
	}
	for _, side := range [2][]int64{h.Int.PositiveBuckets, h.Int.NegativeBuckets} {
		previous := int64(0)
		for i := range side {
			bucket := *g.cell(buckets[i])
			side[i], previous = bucket-previous, bucket
			count += bucket
		}
		buckets = buckets[len(side):]
	}
	h.Int.Sum, h.Int.Count, h.Int.ZeroCount = fromBits(sum), uint64(count+zeroCount), uint64(zeroCount)
}

// skip passes over the cells of a histogram.
func (g *grid) skip(slots []int32) {
	for _, number := range slots {
		g.columns[number].next++
	}
}

// forget drops the shapes, which point into histograms that belong to others.
func (g *grid) forget() {
	clear(g.runs)
	g.runs = g.runs[:0]
}
