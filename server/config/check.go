package config

import (
	"errors"
	"fmt"
	"net"
	"reflect"
	"strconv"
	"time"

	"github.com/salar/salar/storage/engines"
)

// minMemory is what the engine's buffers and the program itself need.
const minMemory = 256 << 20

const minRetentionSize = 1_000_000

// Validate checks the settings that the other methods do not check as they convert them.
func (c *Config) Validate() error {
	switch {
	case c.Data == "" || c.Listen == "" || c.GRPCListen == "":
		return errors.New("data, listen and grpc_listen cannot be empty")
	case c.LogFormat != "text" && c.LogFormat != "json":
		return fmt.Errorf("log_format must be text or json, not %q", c.LogFormat)
	case c.Memory != 0 && c.Memory < minMemory:
		return fmt.Errorf("memory must be at least %s, not %s", Bytes(minMemory), c.Memory)
	case c.Limits.Connections == 0 || c.Limits.ClientTimeout == 0:
		return errors.New("limits.connections and limits.client_timeout cannot be zero")
	}
	for field, value := range reflect.ValueOf(c.Limits).Fields() {
		if value.Int() < 0 {
			return fmt.Errorf("limits.%s cannot be negative", field.Tag.Get("yaml"))
		}
	}
	return errors.Join(c.checkRetention(), c.checkCluster())
}

// checkRetention refuses the slips of a unit that would delete all but today.
func (c *Config) checkRetention() error {
	if c.RetentionSize > 0 && c.RetentionSize < minRetentionSize {
		return fmt.Errorf("retention_size is only %s: give it a unit, as in 500GB", c.RetentionSize)
	}
	retentions := []Duration{c.Retention, c.RollupRetention}
	for _, rule := range c.RetentionRules {
		if rule.Retention != nil {
			retentions = append(retentions, *rule.Retention)
		}
	}
	for _, retention := range retentions {
		if d := time.Duration(retention); d > 0 && d < time.Hour && d%time.Minute == 0 {
			return fmt.Errorf("a retention of %s is minutes, not months: for months give days, as in 90d", retention)
		}
	}
	return nil
}

func (c *Config) checkCluster() error {
	if c.Engine != "" && !engines.IsURL(c.Engine) {
		return errors.New("engine must be bigtable://PROJECT/INSTANCE or cassandra://HOST[,HOST…]/KEYSPACE; leave it out for the embedded engine")
	}
	if c.Advertise == "" {
		return nil
	}
	if c.Engine == "" {
		return errors.New("advertise is for the nodes of a cluster: set engine too, or leave it out")
	}
	host, port, _ := net.SplitHostPort(c.Advertise)
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("advertise must be a host and port that other nodes can connect to, such as 10.0.0.7:9471, not %q", c.Advertise)
	}
	return nil
}

// KeepFixed gives c the running values of the settings that only a restart changes, and returns
// the keys of those that differed.
func (c *Config) KeepFixed(running *Config) []string {
	return append(keepFixed(c, running, ""), keepFixed(&c.Limits, &running.Limits, "limits.")...)
}

func keepFixed[T any](next, running *T, prefix string) (keys []string) {
	for field, value := range reflect.ValueOf(next).Elem().Fields() {
		kept := reflect.ValueOf(running).Elem().FieldByIndex(field.Index)
		if _, fixed := field.Tag.Lookup("restart"); fixed && !reflect.DeepEqual(value.Interface(), kept.Interface()) {
			keys = append(keys, prefix+field.Tag.Get("yaml"))
			value.Set(kept)
		}
	}
	return keys
}
