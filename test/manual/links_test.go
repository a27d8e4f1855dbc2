package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	fenced      = regexp.MustCompile("(?s)```.*?```")
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func prose(t *testing.T, path string) string {
	t.Helper()
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	return fenced.ReplaceAllString(string(page), "")
}

// anchors are named as GitHub names them.
func anchors(t *testing.T, path string) (names []string) {
	t.Helper()
	for _, match := range heading.FindAllStringSubmatch(prose(t, path), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

// pages are those at the top of the repository, the chart's, and all under docs.
func pages(t *testing.T) []string {
	t.Helper()
	found, err := filepath.Glob(root + "*.md")
	require.NoError(t, err)
	require.NoError(t, filepath.WalkDir(root+"docs", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".md") {
			found = append(found, path)
		}
		return err
	}))
	return append(found, root+"charts/podsweep/README.md")
}

type destination struct{ path, anchor string }

// links leaves out those to other sites.
func links(t *testing.T, page string) (found []destination) {
	t.Helper()
	for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
		to := destination{page, match[2]}
		if match[1] != "" {
			to.path = filepath.Join(filepath.Dir(page), match[1])
		}
		found = append(found, to)
	}
	return found
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	all, count := pages(t), 0
	for _, page := range all {
		for _, to := range links(t, page) {
			count++
			if assert.FileExists(t, to.path, "in %s", page) && to.anchor != "" {
				assert.Contains(t, anchors(t, to.path), to.anchor, "%s links to %s", page, to.path)
			}
		}
	}
	assert.Greater(t, count, len(all))
}

func TestEveryPageIsListedInTheReadmeOrInAnIndexThatItLists(t *testing.T) {
	listed := []string{root + "README.md"}
	for _, to := range links(t, root+"README.md") {
		listed = append(listed, to.path)
		if filepath.Base(to.path) == "README.md" {
			for _, to := range links(t, to.path) {
				listed = append(listed, to.path)
			}
		}
	}
	assert.Subset(t, listed, pages(t))
}

func TestTheTopOfDocsHasAtMostTwelvePages(t *testing.T) {
	top, err := filepath.Glob(root + "docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, top)
	assert.LessOrEqual(t, len(top), 12, "move one to docs/reference or docs/development")
}
