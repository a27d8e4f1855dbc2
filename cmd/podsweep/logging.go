package main

import (
	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/text"

	"github.com/bombsimon/logrusr/v4"
	"github.com/sirupsen/logrus"
	"k8s.io/klog/v2"
)

const logTime = "2006-01-02T15:04:05.000Z07:00"

// newLogger also takes over what client-go and Argo's packages log.
func newLogger(command *cobra.Command, s settings.Settings) *logrus.Logger {
	log := logrus.StandardLogger()
	log.SetOutput(command.ErrOrStderr())
	if level, err := logrus.ParseLevel(s.LogLevel); err == nil {
		log.SetLevel(level)
	}
	if s.LogFormat == "json" {
		log.SetFormatter(printableJSON{&logrus.JSONFormatter{TimestampFormat: logTime}})
	} else {
		// In colour, logrus prints messages unquoted, escape sequences and all.
		log.SetFormatter(&logrus.TextFormatter{DisableColors: true, TimestampFormat: logTime})
	}
	klog.SetLogger(logrusr.New(log))
	return log
}

type printableJSON struct{ logrus.Formatter }

func (f printableJSON) Format(entry *logrus.Entry) ([]byte, error) {
	line, err := f.Formatter.Format(entry)
	return text.PrintableJSON(line), err
}
