package remotewrite

import (
	"net/http"
	"testing"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/series"
)

const seriesPerRequest = 2000

func reportPerSeries(b *testing.B) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/seriesPerRequest, "ns/series")
}

// BenchmarkKnownSeries covers a whole request, the store's part included.
func BenchmarkKnownSeries(b *testing.B) {
	for name, contentType := range map[string]string{"1.0": typeV1, "2.0": typeV2} {
		b.Run(name, func(b *testing.B) {
			s := newSender(b, contentType)
			body := snappy.Encode(nil, s.encode(scrape(0, seriesPerRequest, base)...))
			b.ReportAllocs()
			for b.Loop() {
				require.Equal(b, http.StatusNoContent, s.Post(contentType, "snappy", body).Code)
			}
			reportPerSeries(b)
		})
	}
}

func BenchmarkDescribe(b *testing.B) {
	message := encodeV1(scrape(0, 1, base)...)[3:]
	var d decoderV1
	var description series.Description
	for b.Loop() {
		description.Labels = description.Labels[:0]
		if err := d.Describe(&message, &description); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkSnappyDecoders(b *testing.B) {
	message := encodeV1(scrape(0, seriesPerRequest, base)...)
	body := snappy.Encode(nil, message)
	for name, decode := range map[string]func(dst, src []byte) ([]byte, error){"snappy": snappy.Decode, "s2": s2.Decode} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(decode(message, body))
			}
			reportPerSeries(b)
		})
	}
}
