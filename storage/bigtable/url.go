package bigtable

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
)

// Scheme starts the URL of an instance.
const Scheme = "bigtable"

const (
	urlForm       = Scheme + "://PROJECT/INSTANCE"
	defaultPrefix = "salar-"
	// maxPrefixBytes leaves room for a name within the 50 characters of a table's id.
	maxPrefixBytes = 30
)

// location says where a store's tables are.
type location struct{ project, instance, appProfile, prefix string }

// parseURL does without url.Parse, which takes a project such as example.com:shop for a bad port.
// Its errors repeat nothing that could be a password.
func parseURL(text string) (location, error) {
	parts := regexp.MustCompile(`^` + Scheme + `://([-.:\w]+)/([-\w]+)/?(?:\?(.*))?$`).FindStringSubmatch(text)
	if parts == nil {
		return location{}, errors.New("a Bigtable URL has the form " + urlForm)
	}
	at := location{project: parts[1], instance: parts[2], prefix: defaultPrefix}
	query, err := url.ParseQuery(parts[3])
	if err != nil {
		return at, fmt.Errorf("the parameters of the Bigtable URL: %w", err)
	}
	for name := range query {
		switch value := query.Get(name); name {
		case "app_profile":
			at.appProfile = value
		case "prefix":
			at.prefix = value
		default:
			return at, fmt.Errorf("a Bigtable URL has no parameter %.40q: use app_profile or prefix", name)
		}
	}
	if len(at.prefix) > maxPrefixBytes || !isTableID(at.prefix) {
		return at, fmt.Errorf("the prefix in a Bigtable URL is 1 to %d letters, digits or any of -_. and does not start with - or a dot", maxPrefixBytes)
	}
	return at, nil
}

func isTableID(id string) bool { return regexp.MustCompile(`^\w[-.\w]{0,49}$`).MatchString(id) }
