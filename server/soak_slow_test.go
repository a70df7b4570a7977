//go:build slow

package server

import "testing"

func TestLongSoak(t *testing.T) {
	runSoaks(t, soakPlan{seed: 2, settlingDays: levelDay + 32, watchedDays: 64, stepsPerDay: 6, pods: 8})
}
