package main

import (
	"io"

	"github.com/bombsimon/logrusr/v4"
	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

const logTime = "2006-01-02T15:04:05.000Z07:00"

type logOptions struct {
	level  string
	format string
}

func (o *logOptions) bind(flags *pflag.FlagSet) {
	o.level, o.format = "info", "text"
	flags.Var(oneOf(&o.level, "debug", "info", "warn", "error"), "log-level", "lowest level to log; debug also says why a pod is left alone")
	flags.Var(oneOf(&o.format, "text", "json"), "log-format", "format of log lines")
}

// logger also takes over what client-go and Argo's packages log.
func (o *logOptions) logger(out io.Writer) *logrus.Logger {
	log := logrus.StandardLogger()
	log.SetOutput(out)
	if level, err := logrus.ParseLevel(o.level); err == nil {
		log.SetLevel(level)
	}
	if o.format == "json" {
		log.SetFormatter(&logrus.JSONFormatter{TimestampFormat: logTime})
	} else {
		// In colour, logrus prints messages unquoted, escape sequences and all.
		log.SetFormatter(&logrus.TextFormatter{DisableColors: true, TimestampFormat: logTime})
	}
	klog.SetLogger(logrusr.New(log))
	return log
}
