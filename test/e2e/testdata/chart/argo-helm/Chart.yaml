apiVersion: v2
name: stand-in
version: 1.0.0
