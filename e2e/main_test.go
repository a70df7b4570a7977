// Package e2e tests the salar binary against real senders, readers and peers.
package e2e

import (
	"testing"

	"github.com/salar/salar/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
