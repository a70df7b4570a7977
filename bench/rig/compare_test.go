package rig

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
)

func matrix(t *testing.T, text string) (m model.Matrix) {
	require.NoError(t, json.Unmarshal([]byte("["+text+"]"), &m))
	return m
}

func TestCompare(t *testing.T) {
	const (
		a = `{"metric":{"job":"a"},"values":[[1,"1"],[2,"NaN"]]}`
		b = `{"metric":{"job":"b"},"histograms":[[1,{"count":"2","sum":"3","buckets":[[0,"1","2","2"]]}]]}`
	)
	for got, want := range map[string]string{
		b + "," + a: "",
		b + `,{"metric":{"job":"a"},"values":[[1,"1.0000000000001"],[2,"NaN"]]}`:                             "",
		b + `,{"metric":{"job":"a"},"values":[[1,"1.000001"],[2,"NaN"]]}`:                                    "got 1.000001 @[1], want 1 @[1]",
		b + `,{"metric":{"job":"a"},"values":[[1,"1"],[2,"0"]]}`:                                             "got 0 @[2], want NaN @[2]",
		b + `,{"metric":{"job":"a"},"values":[[1.001,"1"],[2,"NaN"]]}`:                                       "got 1 @[1.001]",
		b + `,{"metric":{"job":"a"},"values":[[1,"1"]]}`:                                                     "got 1 floats",
		b + `,{"metric":{"job":"a","x":"y"},"values":[[1,"1"],[2,"NaN"]]}`:                                   `{job="a"} is missing`,
		a + `,{"metric":{"job":"b"},"histograms":[[1,{"count":"2","sum":"3","buckets":[[0,"1","4","2"]]}]]}`: `{job="b"}: got`,
		a + `,{"metric":{"job":"b"},"histograms":[[1,{"count":"2","sum":"4","buckets":[[0,"1","2","2"]]}]]}`: `{job="b"}: got`,
		a + "," + a:           `{job="b"} is missing`,
		a + "," + b + "," + a: "got 3 series, want 2",
	} {
		err := Compare(matrix(t, a+","+b), matrix(t, got), Tolerance)
		if want == "" {
			require.NoError(t, err, got)
		} else {
			require.ErrorContains(t, err, want, got)
		}
	}
	require.ErrorContains(t, Compare(model.Vector{}, model.Matrix{}, 0), "got a matrix, want a vector")
	require.ErrorContains(t, Compare(model.Vector{{Value: 1}}, model.Vector{{Value: 2}}, 0), "got 2")
	require.ErrorContains(t, Compare(&model.Scalar{Value: 1}, &model.Scalar{Value: 2}, 0), "got 2")
}

func TestNear(t *testing.T) {
	negativeZero, infinity := math.Copysign(0, -1), math.Inf(1)
	require.True(t, Near(0, negativeZero, Tolerance))
	require.False(t, Near(0, negativeZero, 0))
	require.False(t, Near(1, math.Nextafter(1, 2), 0))
	require.False(t, Near(0, 1e-300, Tolerance))
	require.True(t, Near(infinity, infinity, 0))
	require.False(t, Near(infinity, math.MaxFloat64, Tolerance))
	require.False(t, Near(infinity, -infinity, Tolerance))
}
