package main

import (
	"html/template"
	"os"
)

// panel is the table at one moment of the run.
type panel struct {
	Title, Caption string
	Lines          []line
}

type line struct {
	Text string
	Good bool
}

func newPanel(title, caption string, rows []row) panel {
	p := panel{Title: title, Caption: caption}
	for _, r := range rows {
		p.Lines = append(p.Lines, line{Text: r.String(), Good: r.succeeded()})
	}
	return p
}

var picture = template.Must(template.New("").Funcs(template.FuncMap{"times": func(a, b int) int { return a * b }, "header": header}).Parse(
	`<svg xmlns="http://www.w3.org/2000/svg" width="880" height="250" viewBox="0 0 880 250" font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="12.5">
{{- range $column, $panel := .}}
<g transform="translate({{times $column 445}})">
<rect width="435" height="250" rx="8" fill="#0d1117"/>
<text x="16" y="28" font-size="15" font-weight="bold" fill="#f0f6fc">{{.Title}}</text>
<text x="16" y="49" fill="#9198a1">{{.Caption}}</text>
<text x="16" y="80" fill="#f0f6fc" xml:space="preserve">{{header}}</text>
{{- range $row, $line := .Lines}}
<text x="16" y="100" dy="{{times $row 19}}" fill="{{if .Good}}#3fb950{{else}}#f0883e{{end}}" xml:space="preserve">{{.Text}}</text>
{{- end}}
</g>
{{- end}}
</svg>
`))

// draw puts two panels side by side, in an SVG file.
func draw(path string, before, after panel) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := picture.Execute(file, []panel{before, after}); err != nil {
		return err
	}
	return file.Close()
}
