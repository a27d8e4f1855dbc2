package show

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/podsweep/podsweep/cleanup/settings/value"
)

// Format is the value of --output. The zero value is plain text.
type Format string

const (
	wide   Format = "wide"
	asJSON Format = "json"
	asYAML Format = "yaml"
	// AsName is the format that not every command has.
	AsName Format = "name"
	// These two are followed by their template.
	jsonPath      = "jsonpath="
	customColumns = "custom-columns="
)

// Structured is true if the output is one document, which comes at the end.
func (f Format) Structured() bool { return f != "" && f != wide && f != AsName }

// Formats is the flag. It takes the usual choices and more, and a template if that parses.
func Formats(target *Format, more ...Format) value.Value {
	var chosen Format
	plain := value.OneOf(&chosen, append([]Format{wide, asJSON, asYAML}, more...)...)
	return value.Parsed(plain.Type(), target, func(raw string) (_ Format, err error) {
		if template, found := strings.CutPrefix(raw, jsonPath); found {
			_, err = newPathPrinter(template)
		} else if spec, found := strings.CutPrefix(raw, customColumns); found {
			_, err = parseColumns(spec)
		} else if err = plain.Set(raw); err != nil {
			err = fmt.Errorf("%w, %sTEMPLATE or %sSPEC", err, jsonPath, customColumns)
		}
		return Format(raw), err
	})
}

func newPathPrinter(template string) (*printers.JSONPathPrinter, error) {
	if template == "" {
		return nil, errors.New("want a template such as jsonpath={.items[*].name}")
	}
	printer, err := printers.NewJSONPathPrinter(template)
	if err == nil {
		printer.AllowMissingKeys(true)
	}
	return printer, err
}

// jsonEscape matches an escape in JSON text.
var jsonEscape = regexp.MustCompile(`\\(u[0-9a-f]{4}|.)`)

// printPath prints the document's strings with what is unprintable left escaped. Only the template can start a new line.
func printPath[T any](out io.Writer, printer *printers.JSONPathPrinter, document T) error {
	data, err := safeJSON(document)
	if err != nil {
		return err
	}
	data = jsonEscape.ReplaceAllStringFunc(data, func(escape string) string {
		if r, _, _, err := strconv.UnquoteChar(escape, '"'); err == nil && strconv.IsPrint(r) {
			return escape
		}
		return `\` + escape
	})
	// This decoder keeps whole numbers whole. The printer's own would make a gibibyte 1.073741824e+09.
	var object unstructured.Unstructured
	if err := json.Unmarshal([]byte(data), &object.Object); err != nil {
		return err
	}
	var text strings.Builder
	if err := printer.PrintObj(&object, &text); err != nil {
		// The rest is a dump of the whole document.
		cause, _, _ := strings.Cut(err.Error(), ". Printing more information")
		return errors.New(cause)
	}
	_, err = io.WriteString(out, text.String())
	return err
}

type customColumn struct {
	title string
	path  *printers.JSONPathPrinter
}

// parseColumns reads TITLE:.path,... as kubectl does. Its own parser would link kustomize.
func parseColumns(spec string) (columns []customColumn, _ error) {
	for part := range strings.SplitSeq(spec, ",") {
		title, path, _ := strings.Cut(part, ":")
		if path = strings.TrimPrefix(strings.Trim(path, "{} "), "."); path == "" {
			return nil, errors.New("want columns such as custom-columns=NAME:.name,WHY:.reason")
		}
		printer, err := newPathPrinter("{." + path + "}")
		if err != nil {
			return nil, err
		}
		columns = append(columns, customColumn{strings.TrimSpace(title), printer})
	}
	return columns, nil
}

// columnTable returns the table of a custom-columns format, or nil for any other.
func (o Output) columnTable() (*table, []customColumn) {
	spec, found := strings.CutPrefix(string(o.Format), customColumns)
	if !found {
		return nil, nil
	}
	// The flag has checked it.
	columns, _ := parseColumns(spec)
	t := &table{out: o.Stdout, headless: o.NoHeaders}
	for _, c := range columns {
		t.columns = append(t.columns, column{title: c.title})
	}
	return t, columns
}

func printColumns[T any](t *table, columns []customColumn, items []T) error {
	var rows [][]string
	for _, item := range items {
		var cells []string
		for _, c := range columns {
			var cell strings.Builder
			if err := printPath(&cell, c.path, item); err != nil {
				return err
			}
			cells = append(cells, cmp.Or(cell.String(), "<none>"))
		}
		rows = append(rows, cells)
	}
	return t.print(rows)
}
