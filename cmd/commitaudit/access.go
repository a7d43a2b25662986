package main

import "github.com/commitaudit/commitaudit/internal/access"

type accessFlags struct{}

func (accessFlags) rules() (access.Rules, error) { return access.Rules{}, nil }
