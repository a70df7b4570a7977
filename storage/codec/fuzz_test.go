package codec

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// checkDamaged decodes any bytes. They give an error and no samples, or well-formed samples.
func checkDamaged(t *testing.T, d *Decoder, chunk []byte) error {
	var got Samples
	if mint, maxt, err := Bounds(chunk); err == nil {
		_ = d.Decode(&got, chunk, mint/2+maxt/2, maxt) // a part may be whole where the chunk is not
		require.True(t, slices.IsSorted(got.T))
		got.Reset()
	}
	err := d.Decode(&got, chunk, math.MinInt64, math.MaxInt64)
	if err != nil {
		require.ErrorIs(t, err, ErrCorrupt)
		require.Zero(t, len(got.T)+len(got.V)+len(got.ST)+len(got.H))
		return err
	}
	mint, maxt, err := Bounds(chunk)
	require.NoError(t, err)
	require.True(t, slices.IsSorted(got.T) && got.T[0] == mint && got.T[got.Len()-1] == maxt)
	roundTrip(t, &got)
	return nil
}

func TestDamageNeverPanics(t *testing.T) {
	var encoder Encoder
	var decoder Decoder
	for seed := range 400 {
		r := seeded(seed)
		chunk := encoder.AppendChunk(nil, anySamples(r))
		require.Error(t, checkDamaged(t, &decoder, chunk[:r.IntN(len(chunk))]), "seed %d: cut short", seed)
		for range 10 {
			damaged := slices.Clone(chunk)
			damaged[r.IntN(min(len(chunk), pick(r, 40, len(chunk))))] ^= 1 << r.IntN(8)
			_ = checkDamaged(t, &decoder, damaged)
		}
		require.NoError(t, checkDamaged(t, &decoder, chunk), "seed %d: damage stayed in the decoder", seed)
	}
}

func FuzzDecode(f *testing.F) {
	for seed := range 100 {
		if chunk := new(Encoder).AppendChunk(nil, anySamples(seeded(seed))); len(chunk) < 500 {
			f.Add(chunk)
		}
	}
	f.Add(AppendHistogram(nil, anyHistogram(seeded(1))))
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = checkDamaged(t, new(Decoder), data)
		_, _, _ = ReadHistogram(data)
		_, _, _ = ReadExemplar(data)
	})
}

func FuzzRoundTrip(f *testing.F) {
	for _, kind := range valueKinds() {
		data, err := binary.Append(nil, binary.LittleEndian, kind.series(seeded(1), 40).V)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var s Samples
		for at := int64(epoch); len(data) >= 8; data = data[8:] {
			at += int64(data[0])
			s.Append(Sample{T: at, V: math.Float64frombits(binary.LittleEndian.Uint64(data))})
		}
		if s.Len() > 0 {
			roundTrip(t, &s)
		}
	})
}
