package cassandra

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// Scheme starts the engine's URLs.
const Scheme = "cassandra"

// The environment variables that stand in for credentials that the URL lacks.
const (
	UserVariable     = "SALAR_CASSANDRA_USER"
	PasswordVariable = "SALAR_CASSANDRA_PASSWORD"
)

// location is what a URL says.
type location struct {
	hosts          []string
	keyspace       string
	dataCentre     string
	replication    int
	user, password string
	tls            *gocql.SslOptions
}

const (
	hostPattern = `(?:[\w.-]+|\[[[:xdigit:]:.]+\])(?::\d{1,5})?`
	// The url package takes only one host.
	urlPattern = `^` + Scheme + `://(?:([^/?#]*)@)?(` + hostPattern + `(?:,` + hostPattern + `)*)/([a-z][a-z0-9_]{0,47})(?:\?([^#]*))?$`
)

// parseURL quotes nothing in its errors: a stray character can move a password into any part.
func parseURL(text string) (at location, err error) {
	parts := regexp.MustCompile(urlPattern).FindStringSubmatch(text)
	if parts == nil {
		return at, errors.New("a Cassandra URL is cassandra://[USER:PASSWORD@]HOST[:PORT][,HOST…]/KEYSPACE[?OPTIONS]; " +
			"a keyspace is a lower-case letter and up to 47 more, digits or underscores")
	}
	for host := range strings.SplitSeq(parts[2], ",") {
		if strings.HasSuffix(host, "]") {
			host = strings.Trim(host, "[]")
		}
		at.hosts = append(at.hosts, host)
	}
	at.keyspace = parts[3]
	options, err := parseOptions(parts[4])
	if err != nil {
		return at, err
	}
	at.dataCentre = options.Get("datacenter")
	if options.Has("replication") {
		if at.replication, err = strconv.Atoi(options.Get("replication")); err != nil || at.replication < 1 {
			return at, errors.New("the Cassandra option replication takes a number above zero")
		}
	}
	return at, cmp.Or(at.readCredentials(parts[1], options.Get("password_file")), at.readTLS(options))
}

func parseOptions(query string) (url.Values, error) {
	known := []string{"datacenter", "replication", "password_file", "tls", "tls_ca", "tls_cert", "tls_key", "tls_server_name"}
	options, err := url.ParseQuery(query)
	valid := err == nil
	for name, values := range options {
		valid = valid && slices.Contains(known, name) && len(values) == 1 && values[0] != ""
	}
	if !valid {
		return nil, fmt.Errorf("a Cassandra URL takes these options, each with one value: %s", strings.Join(known, ", "))
	}
	return options, nil
}

func (at *location) readCredentials(userinfo, passwordFile string) error {
	escapedUser, escapedPassword, _ := strings.Cut(userinfo, ":")
	user, userErr := url.PathUnescape(escapedUser)
	password, passwordErr := url.PathUnescape(escapedPassword)
	if userErr != nil || passwordErr != nil {
		return errors.New("the user and password in a Cassandra URL must be percent-encoded")
	}
	if passwordFile != "" {
		if password != "" {
			return errors.New("give Cassandra's password in the URL or in password_file, not in both")
		}
		content, err := os.ReadFile(passwordFile)
		if err != nil {
			return fmt.Errorf("reading Cassandra's password: %w", err)
		}
		password = strings.TrimRight(string(content), "\r\n")
	}
	at.user, at.password = cmp.Or(user, os.Getenv(UserVariable)), cmp.Or(password, os.Getenv(PasswordVariable))
	if (at.user == "") != (at.password == "") {
		return errors.New("give both a user and a password for Cassandra, or neither")
	}
	return nil
}

func (at *location) readTLS(options url.Values) error {
	ssl := &gocql.SslOptions{
		Config:                 &tls.Config{ServerName: options.Get("tls_server_name")},
		EnableHostVerification: true,
		CaPath:                 options.Get("tls_ca"),
		CertPath:               options.Get("tls_cert"),
		KeyPath:                options.Get("tls_key"),
	}
	implied := ssl.ServerName+ssl.CaPath+ssl.CertPath+ssl.KeyPath != ""
	enabled, err := strconv.ParseBool(cmp.Or(options.Get("tls"), strconv.FormatBool(implied)))
	if err != nil || implied && !enabled {
		return errors.New("the Cassandra option tls is true or false, and cannot be false beside another tls option")
	}
	if enabled {
		at.tls = ssl
	}
	return nil
}
