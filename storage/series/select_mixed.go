package series

// splitMixed adds each series that was written both as deltas and otherwise a second time, for its
// other samples. These go in parts of their own, since a part has each row once.
func (s *Selection) splitMixed() {
	shapes := map[*shape]*shape{}
	for _, p := range s.parts {
		first := len(s.series)
		for _, series := range s.series[p.first:p.end] {
			if series.lanes&mixed == 0 {
				continue
			}
			if shapes[series.row.shape] == nil {
				plain := *series.row.shape
				plain.traits = new(*plain.traits)
				plain.traits.Delta, shapes[series.row.shape] = false, &plain
			}
			series.row.shape, series.afterGap = shapes[series.row.shape], true
			series.lanes &^= hasDeltas
			s.series = append(s.series, series)
		}
		if len(s.series) > first {
			s.parts = append(s.parts, part{p.bucket, first, len(s.series)})
		}
	}
}
