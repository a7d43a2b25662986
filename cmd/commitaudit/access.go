package main

import "github.com/commitaudit/commitaudit/internal/guard"

type accessFlags struct{}

func (accessFlags) rules() (guard.Rules, error) { return guard.Rules{}, nil }
