// Package manual checks the README and the docs against the salar binary.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/e2e/harness"
)

const repository = "../.."

func TestMain(m *testing.M) { harness.Main(m) }

type page struct{ path, text string }

func readPage(t *testing.T, path string) page {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return page{path, string(text)}
}

func readPages(t *testing.T) (pages []page) {
	for _, pattern := range []string{"*.md", "docs/*.md", "bench/*.md"} {
		paths, err := filepath.Glob(filepath.Join(repository, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			pages = append(pages, readPage(t, path))
		}
	}
	return pages
}

func (p page) name() string { return strings.TrimPrefix(p.path, repository+"/") }

// findAll returns the first group of each match.
func findAll(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func (p page) blocks(language string) []string {
	return findAll("(?s)```"+language+"\n(.*?)```", p.text)
}

func (p page) prose() string { return regexp.MustCompile("(?s)```.*?```").ReplaceAllString(p.text, "") }

// anchors are the page's headings as GitHub spells them in links.
func (p page) anchors() (anchors []string) {
	for _, heading := range findAll(`(?m)^#+ (.*)$`, p.prose()) {
		plain := regexp.MustCompile(`[^\pL\pN _-]`).ReplaceAllString(strings.ToLower(heading), "")
		anchors = append(anchors, strings.ReplaceAll(plain, " ", "-"))
	}
	return anchors
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, p := range readPages(t) {
		for _, link := range findAll(`\]\(([^):\s]+)\)`, regexp.MustCompile("`[^`]*`").ReplaceAllString(p.prose(), "")) {
			path, anchor, _ := strings.Cut(link, "#")
			target := p.path
			if path != "" {
				target = filepath.Join(filepath.Dir(p.path), path)
			}
			if _, err := os.Stat(target); assert.NoError(t, err, p.name()) && anchor != "" {
				assert.Contains(t, readPage(t, target).anchors(), anchor, "%s links to %s", p.name(), link)
			}
		}
	}
}
