package rest

// This file writes the values of JSON as the text that an option takes. The option then checks that text.

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"skerry/cli/slurm/document"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/userfile"
)

// converter writes a value as text. As in Slurm, a number may come as text, and a list as one value.
type converter func(value any) (string, error)

// errAsksNothing is a converter's answer for a value that is as good as leaving the field out.
var errAsksNothing = errors.New("the value asks for nothing")

// infinite stands for a number that has no bound.
const infinite = json.Number("INFINITE")

// unwrapNumber returns the number in Slurm's {"set", "infinite", "number"}, or nil if that is unset.
// It returns any other value as it is.
func unwrapNumber(value any) any {
	object, _ := value.(map[string]any)
	switch {
	case object["infinite"] == true:
		return infinite
	case object["set"] == false:
		return nil
	case object["number"] != nil:
		return object["number"]
	}
	return value
}

func isBlank(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case map[string]any:
		return len(value) == 0
	}
	return value == "" || value == false || value == json.Number("0")
}

func nothing(any) (string, error) { return "", errAsksNothing }

// anyText is text for a field that an empty value clears.
func anyText(value any) (string, error) {
	switch value := value.(type) {
	case json.Number:
		return string(value), nil
	case string:
		if strings.Contains(value, "\x00") {
			return "", errors.New("it holds a NUL, which no name, path or variable can")
		}
		return value, nil
	}
	return "", errors.New("it must be a string")
}

func text(value any) (string, error) {
	if value == "" {
		return "", errAsksNothing
	}
	return anyText(value)
}

// texts reads a list of strings.
func texts(value any) ([]string, error) {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	var all []string
	for _, item := range items {
		one, err := anyText(item)
		if err != nil {
			return nil, fmt.Errorf("an item of the list: %w", err)
		}
		all = append(all, one)
	}
	return all, nil
}

func commaList(value any) (string, error) {
	items, err := texts(value)
	if err != nil {
		return "", err
	}
	return text(strings.Join(items, ","))
}

func integer(value any) (string, error) {
	digits, err := text(value)
	if errors.Is(err, errAsksNothing) {
		return "", err
	}
	if _, errParse := strconv.ParseInt(digits, 10, 64); err != nil || errParse != nil {
		return "", errors.New("it must be a whole number")
	}
	return digits, nil
}

// amount is a number from zero up.
func amount(value any) (string, error) {
	digits, err := integer(value)
	if strings.HasPrefix(digits, "-") {
		return "", errors.New("it must not be negative")
	}
	return digits, err
}

// count is an amount for which zero, like no bound, is Slurm's way to give none.
func count(value any) (string, error) {
	digits, err := amount(value)
	if digits == "0" || value == infinite {
		return "", errAsksNothing
	}
	return digits, err
}

func minutes(value any) (string, error) {
	if value == infinite {
		return "UNLIMITED", nil
	}
	return amount(value)
}

// moment takes seconds since 1970, or any of the forms of sbatch --begin.
func moment(value any) (string, error) {
	seconds, err := count(value)
	if err == nil {
		return "uts" + seconds, nil
	}
	if errors.Is(err, errAsksNothing) {
		return "", err
	}
	return text(value)
}

func boolean(value any) (string, error) {
	if given, isBool := value.(bool); isBool {
		return strconv.FormatBool(given), nil
	}
	word, _ := anyText(value) // Anything else is no word for yes or no.
	given, err := strconv.ParseBool(word)
	if err != nil {
		return "", errors.New("it must be true or false")
	}
	return strconv.FormatBool(given), nil
}

// when makes the converter for an option that is given, with this value, only if the field is as wanted.
func when(wanted bool, optionValue string) converter {
	return func(value any) (string, error) {
		given, err := boolean(value)
		if err == nil && given != strconv.FormatBool(wanted) {
			return "", errAsksNothing
		}
		return optionValue, err
	}
}

func isTrue(value any) (string, error) { return when(true, "")(value) }

// hosts refuses what an option would take for the path of a host file.
func hosts(value any) (string, error) {
	list, err := commaList(value)
	if parse.IsHostFile(list) {
		return "", errors.New("it must name nodes, and not a file")
	}
	return list, err
}

// filePattern refuses what sbatch would expand, or would look for among the files.
func filePattern(value any) (string, error) {
	pattern, err := text(value)
	if err != nil {
		return "", err
	}
	return pattern, userfile.CheckLiteral(pattern)
}

func directory(value any) (string, error) {
	dir, err := text(value)
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(dir) {
		return "", errors.New("it must start with /")
	}
	return dir, userfile.CheckLiteral(dir + "/")
}

func mailTypes(value any) (string, error) {
	list, err := commaList(value)
	events := parse.SplitList(list)
	for i, event := range events {
		events[i] = document.MailTypeOption(event)
	}
	return strings.Join(events, ","), err
}

// gpus writes "gres/gpu:a100:2" and its other spellings as "a100:2".
func gpus(value any) (string, error) {
	list, err := text(value)
	if err != nil {
		return "", err
	}
	gres, err := parse.Gres(list)
	switch {
	case err != nil:
		return "", err
	case gres.Shards > 0 || len(gres.Counted) > 0:
		return "", errors.New("only gres/gpu is counted here; ask for the rest with tres_per_node")
	}
	return strings.TrimPrefix(gres.GPUType+":"+strconv.Itoa(gres.GPUs), ":"), nil
}

// perGPU takes the amount from "gres/gpu:4" and its other spellings.
func perGPU(value any) (string, error) {
	item, err := text(value)
	if err != nil {
		return "", err
	}
	at := strings.LastIndexAny(item, ":=")
	if at < 0 || !slices.Contains([]string{"gres/gpu", "gres:gpu", "gpu"}, item[:at]) {
		return "", errors.New("write it like gres/gpu:4")
	}
	return item[at+1:], nil
}

// exclusive writes "exclusive" and "shared" as the value of --exclusive.
func exclusive(value any) (string, error) {
	if given, isBool := value.(bool); isBool {
		value = strconv.FormatBool(given)
	}
	word, err := commaList(value)
	switch strings.ToLower(word) {
	case "true", "none":
		return "exclusive", err
	case "false":
		return "oversubscribe", err
	}
	return word, err
}

// yesOrNo is boolean in the words that scontrol takes.
func yesOrNo(value any) (string, error) {
	given, err := boolean(value)
	if given == "true" {
		return "yes", err
	}
	return "no", err
}
