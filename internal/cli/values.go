package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"rankbind/bind"
)

func is(value, word string) bool { return strings.EqualFold(strings.TrimSpace(value), word) }

// words returns the literal words among an option's values, and whether it
// takes nothing else.
func (o *option) words() (words []string, closed bool) {
	all := strings.Split(o.value, "|")
	words = slices.DeleteFunc(slices.Clone(all), func(w string) bool { return w == "" || w != strings.ToLower(w) })
	return words, len(words) == len(all)
}

// apply parses one value into the settings.
func (o *option) apply(s *settings, value string) error {
	words, closed := o.words()
	if closed {
		if value = strings.ToLower(strings.TrimSpace(value)); !slices.Contains(words, value) {
			return fmt.Errorf("%.40q is not one of %s", value, strings.Join(words, ", "))
		}
	}
	err := o.set(s, value)
	if err != nil && len(words) > 0 {
		err = fmt.Errorf("%w; it takes %s", err, o.value)
	}
	return err
}

func positive(to *int, ceiling bind.Ceiling, value string) (err error) {
	if *to, err = ceiling.Count(value); err == nil && *to == 0 {
		err = errors.New("0 is too few; give 1 or more")
	}
	return err
}

func list(to *bind.Set, ceiling bind.Ceiling, value string) (err error) {
	if *to, err = ceiling.Set(value); err == nil && len(*to) == 0 {
		err = errors.New("the list is empty; give one such as 0-3,8")
	}
	return err
}

func boolean(to *bool, value string) error {
	word := strings.ToLower(strings.TrimSpace(value))
	if *to = slices.Contains([]string{"1", "true", "yes", "on"}, word); !*to && !slices.Contains([]string{"0", "false", "no", "off"}, word) {
		return fmt.Errorf("%.40q is neither on nor off; give 1 or 0", value)
	}
	return nil
}

func duration(to *time.Duration, value string) (err error) {
	value = strings.ToLower(strings.ReplaceAll(value, " ", ""))
	if strings.Trim(value, "0123456789.") == "" {
		value += "s"
	}
	if *to, err = time.ParseDuration(value); err != nil || *to <= 0 {
		return fmt.Errorf("%.40q is not a time above 0, such as 90 or 10m", value)
	}
	return nil
}
