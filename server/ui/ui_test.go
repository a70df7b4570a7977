package ui

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

func get(path string, headers ...string) *httptest.ResponseRecorder {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", Page(false))
	mux.Handle("GET /assets/{name}", Assets())
	request, reply := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	mux.ServeHTTP(reply, request)
	return reply
}

func TestPageLinksOnlyToEmbeddedFiles(t *testing.T) {
	var types []string
	for _, link := range regexp.MustCompile(`(?:src|href)="(.*?)"`).FindAllStringSubmatch(get("/").Body.String(), -1) {
		asset := get("/" + link[1])
		require.Equal(t, http.StatusOK, asset.Code, link[1])
		types = append(types, asset.Header().Get("Content-Type"))
	}
	require.Equal(t, []string{"image/svg+xml", "text/css; charset=utf-8", "text/javascript; charset=utf-8"}, types)
}

func TestEachPageHasANonceOfItsOwn(t *testing.T) {
	page := get("/")
	nonce := regexp.MustCompile(`data-nonce="(\w{20,})"`).FindStringSubmatch(page.Body.String())[1]
	require.Contains(t, page.Header().Get("Content-Security-Policy"), "'nonce-"+nonce+"'")
	require.NotContains(t, page.Header().Get("Content-Security-Policy"), "unsafe")
	require.NotContains(t, get("/").Body.String(), nonce)
}

func TestAssetsAreCompressedAndRevalidated(t *testing.T) {
	script := get("/assets/app.js", "Accept-Encoding", "gzip")
	require.Equal(t, "gzip", script.Header().Get("Content-Encoding"))
	tag := script.Header().Get("ETag")
	require.Equal(t, http.StatusNotModified, get("/assets/app.js", "If-None-Match", tag).Code)
	require.Equal(t, http.StatusOK, get("/assets/app.css", "If-None-Match", tag).Code)
}

func TestOnlyBuiltFilesAreServed(t *testing.T) {
	for _, name := range []string{"missing.js", "..%2Findex.html", "%2E"} {
		require.Equal(t, http.StatusNotFound, get("/assets/"+name).Code, name)
	}
}
