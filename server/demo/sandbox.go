package demo

import (
	_ "embed"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/common/model"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/rules"
	"github.com/salar/salar/server/config"
)

//go:embed rules.yaml
var ruleFile []byte

// Sandbox is a temporary folder that holds all that a demo stores.
type Sandbox struct{ dir string }

// NewSandbox makes the folder. Close removes it.
func NewSandbox() (*Sandbox, error) {
	dir, err := os.MkdirTemp("", "salar-demo-")
	if err != nil {
		return nil, err
	}
	s := &Sandbox{dir}
	if err := os.WriteFile(s.rulePath(), ruleFile, 0o600); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Sandbox) rulePath() string { return filepath.Join(s.dir, "rules.yaml") }

// Confine changes a configuration so that made-up data reaches neither a real store nor an
// Alertmanager, and no retention that was meant for real data refuses its history.
func (s *Sandbox) Confine(cfg *config.Config) {
	cfg.Data, cfg.Engine, cfg.Advertise = filepath.Join(s.dir, "data"), "", ""
	cfg.Retention, cfg.RetentionSize, cfg.RollupRetention, cfg.RetentionRules = config.Duration(48*time.Hour), 0, 0, nil
	cfg.Rules = rules.Config{tenant.Default: {RuleFiles: []string{s.rulePath()}, EvaluationInterval: model.Duration(5 * time.Second)}}
}

// Close removes the folder.
func (s *Sandbox) Close() error { return os.RemoveAll(s.dir) }
