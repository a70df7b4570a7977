package main

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/salar/salar/server/access"
)

type tokenCommand struct {
	Name   string         `default:"token" help:"Name that stands for the token in messages."`
	Tenant string         `default:"default" help:"Tenant of the token, or * for all of them and the server itself."`
	Rights []access.Right `default:"write,read" help:"Any of write, read and admin (default ${default})." placeholder:"RIGHT"`
}

// Run prints the secret alone on standard output, where a script can capture it.
func (c *tokenCommand) Run(std streams) error {
	secret, token, err := access.NewToken(c.Name, c.Tenant, c.Rights)
	if err != nil {
		return err
	}
	entry, err := yaml.Marshal(map[string][]access.Token{"tokens": {token}})
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(std.out, secret); err != nil {
		return err
	}
	_, err = fmt.Fprintf(std.err, "\n# The token is shown only this once. Add its hash to the server's configuration:\n%s", entry)
	return err
}
