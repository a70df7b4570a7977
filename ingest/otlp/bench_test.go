package otlp

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkExport covers whole requests, the store's part included.
func BenchmarkExport(b *testing.B) {
	const points = 2000
	message := fleet(0, points).protobuf()
	for _, state := range []string{"known", "new"} {
		b.Run(state, func(b *testing.B) {
			s := newSender(b)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if state == "new" {
					s.Tenant = strconv.Itoa(i)
				}
				require.Empty(b, s.Post(protobufType, "", message).Body.String())
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/points, "ns/point")
		})
	}
}
