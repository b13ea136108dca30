package cli

import (
	"errors"
	"strings"
)

// stacksFlag is --stacks. It sets the switches that leave a kind of frame out.
type stacksFlag struct{ noNative, noLabels *bool }

const stacksUsage = "`KINDS` of frames in a stack: native, labels or both"

func (stacksFlag) Type() string   { return "kinds" }
func (stacksFlag) String() string { return "native,labels" }

func (f stacksFlag) Set(text string) error {
	wrong := errors.New("choose native, labels or native,labels")
	*f.noNative, *f.noLabels = true, true
	for kind := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(text, ",", " "))) {
		switch kind {
		case "native":
			*f.noNative = false
		case "labels":
			*f.noLabels = false
		default:
			return wrong
		}
	}
	if *f.noNative && *f.noLabels {
		return wrong
	}
	return nil
}
