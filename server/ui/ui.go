// Package ui serves the web page. Its source is in web, and `make ui` builds it into dist.
package ui

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"time"

	"github.com/klauspost/compress/gzhttp"
)

//go:embed dist
var built embed.FS

//go:embed index.html
var index string

// policy lets the page use its own server and nothing else. The nonce is for the style sheet that
// the query editor writes.
const policy = "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-%s'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Page returns the handler of the page itself. Its links are relative, so it must be served
// beside "assets/" and "api/". In a demo, the page says so and opens on the services' charts.
func Page(demo bool) http.Handler {
	page := template.Must(template.New("index").Parse(index))
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		nonce := rand.Text()
		protect(w.Header(), nonce)
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Cache-Control", "no-store")
		_ = page.Execute(w, map[string]any{"Nonce": nonce, "Demo": demo}) // A client that has left needs no answer.
	})
}

// Assets returns the handler of the files that the page loads. Its pattern must have a {name}.
func Assets() http.Handler {
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("name")
		content, err := built.ReadFile("dist/" + name)
		if err != nil {
			http.NotFound(w, r)
			return
		}
		protect(w.Header(), rand.Text())
		// Browsers ask each time, so that an upgrade shows at once. The tag is weak, as it covers all encodings.
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("ETag", fmt.Sprintf(`W/"%x"`, sha256.Sum256(content)))
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	}))
}

func protect(header http.Header, nonce string) {
	header.Set("Content-Security-Policy", fmt.Sprintf(policy, nonce))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
}
