// Package access is the front door: it decides who may use each HTTP and gRPC route, and as
// which tenant.
package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/salar/salar/internal/tenant"
)

// Right is something that a token may do. No right implies another.
type Right string

// The rights.
const (
	Write Right = "write"
	Read  Right = "read"
	Admin Right = "admin"
)

// AllTenants as a token's tenant lets each request choose its own, and opens the routes that
// concern the whole server.
const AllTenants = "*"

// Token is what the configuration knows of a secret.
type Token struct {
	// Name stands for the token in messages.
	Name   string `yaml:"name"`
	SHA256 string `yaml:"sha256"`
	// Tenant is empty for the default tenant.
	Tenant string  `yaml:"tenant"`
	Rights []Right `yaml:"rights,flow"`
}

type digest = [sha256.Size]byte

// NewToken returns a new secret and the entry that admits it. The secret has 128 random bits,
// which is why a fast, unsalted hash is enough.
func NewToken(name, tenantName string, rights []Right) (secret string, token Token, err error) {
	secret = "salar_" + rand.Text()
	sum := sha256.Sum256([]byte(secret))
	token = Token{Name: name, SHA256: hex.EncodeToString(sum[:]), Tenant: tenantName, Rights: rights}
	_, err = token.check()
	return secret, token, err
}

// check validates the token. Its errors never quote the hash, in case a secret was pasted there.
func (t Token) check() (digest, error) {
	if t.Name == "" {
		return digest{}, errors.New("it needs a name")
	}
	sum, err := hex.DecodeString(t.SHA256)
	if err != nil || len(sum) != sha256.Size {
		return digest{}, errors.New("sha256 must be the 64 hexadecimal digits that `salar token` prints, not the token itself")
	}
	if digest(sum) == sha256.Sum256(nil) {
		return digest{}, errors.New("sha256 is the hash of an empty token")
	}
	unknown := func(r Right) bool { return r != Write && r != Read && r != Admin }
	if len(t.Rights) == 0 || slices.ContainsFunc(t.Rights, unknown) {
		return digest{}, fmt.Errorf("rights must be one or more of write, read and admin, not %q", t.Rights)
	}
	if t.Tenant != "" && t.Tenant != AllTenants {
		return digest(sum), tenant.Validate(t.Tenant)
	}
	return digest(sum), nil
}

// indexTokens keys the tokens by hash. A look-up's timing can reveal only the hash of a guess.
func indexTokens(tokens []Token) (map[digest]*Token, error) {
	index := make(map[digest]*Token, len(tokens))
	for i, token := range tokens {
		sum, err := token.check()
		if err != nil {
			return nil, fmt.Errorf("token %d (%q): %w", i+1, token.Name, err)
		}
		if other := index[sum]; other != nil {
			return nil, fmt.Errorf("tokens %q and %q have the same hash", other.Name, token.Name)
		}
		if token.Tenant == "" {
			token.Tenant = tenant.Default
		}
		index[sum] = &token
	}
	return index, nil
}
