package formats

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

var (
	errNotNumber = errors.New("not a number")
	errNotWhole  = errors.New("not a whole number")
	errTwoMarks  = fmt.Errorf("%w: the mark may separate thousands or decimals; say which with DecimalPoint or DecimalComma", ErrAmbiguous)
)

// shortInteger parses the usual integer: a minus sign and digits too few to overflow.
func shortInteger(s string) (n int64, ok bool) {
	digits := strings.TrimPrefix(s, "-")
	if len(digits) == 0 || len(digits) > 18 {
		return 0, false
	}
	for i := range len(digits) {
		d := digits[i] - '0'
		if d > 9 {
			return 0, false
		}
		n = n*10 + int64(d)
	}
	if len(digits) < len(s) {
		n = -n
	}
	return n, true
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// shortFloat parses a number of digits and one point. Up to 15 digits and their
// power of ten are exact in a float64, so that one division rounds correctly.
func shortFloat(s string) (f float64, ok bool) {
	digits := strings.TrimPrefix(s, "-")
	var n int64
	point := -1
	for i := range len(digits) {
		switch d := digits[i] - '0'; {
		case d <= 9:
			n = n*10 + int64(d)
		case digits[i] == '.' && point < 0 && i > 0:
			point = i
		default:
			return 0, false
		}
	}
	if len(digits) == 0 || len(digits) > 15 {
		f, err := strconv.ParseFloat(s, 64)
		return f, err == nil
	}
	if f = float64(n); point >= 0 {
		f /= powersOfTen[len(digits)-1-point]
	}
	if len(digits) < len(s) {
		f = -f
	}
	return f, true
}

// plainNumber respells a number for strconv: no groups, and a decimal point.
func (n Notation) plainNumber(s string) (string, error) {
	s = strings.TrimSpace(s)
	sign := ""
	if rest, ok := strings.CutPrefix(s, "−"); ok {
		sign, s = "-", rest
	} else if rest, ok := strings.CutPrefix(s, "-"); ok {
		sign, s = "-", rest
	} else {
		s = strings.TrimPrefix(s, "+")
	}
	if strings.EqualFold(s, "nan") {
		return s, nil
	}
	if strings.EqualFold(s, "inf") || strings.EqualFold(s, "infinity") {
		return sign + s, nil
	}
	exponent := ""
	if i := strings.IndexAny(s, "eE"); i >= 0 {
		if s, exponent = s[:i], s[i:]; !isExponent(exponent[1:]) {
			return "", errNotNumber
		}
	}
	mark, err := n.decimalMark(s, exponent != "")
	if err != nil {
		return "", err
	}
	whole, fraction, _ := strings.Cut(s, mark)
	whole, ok := ungroup(whole)
	if !ok || !isDigits(fraction) || whole+fraction == "" {
		return "", errNotNumber
	}
	return sign + whole + "." + fraction + exponent, nil
}

// decimalMark tells which of point and comma is not there to group digits.
func (n Notation) decimalMark(s string, hasExponent bool) (string, error) {
	if n.Decimal != 0 {
		return string(n.Decimal), nil
	}
	i := strings.LastIndexAny(s, ".,")
	if i < 0 {
		return ".", nil
	}
	last, other := ".", ","
	if s[i] == ',' {
		last, other = other, last
	}
	if strings.Count(s, last) > 1 {
		return other, nil
	}
	_, grouped := ungroup(s)
	if grouped && !hasExponent && (last == "," || n.DoubtPoint) {
		return "", errTwoMarks
	}
	return last, nil
}

// ungroup removes the marks between thousands, if they stand where they should:
// the same mark before every three digits, or every two further left as in India.
func ungroup(s string) (digits string, ok bool) {
	i := strings.IndexAny(s, ",.'’ \u00a0\u202f")
	if i < 0 {
		return s, isDigits(s)
	}
	var mark string
	for _, r := range s[i:] {
		mark = string(r)
		break
	}
	groups := strings.Split(s, mark)
	last := len(groups) - 1
	ok = i >= 1 && i <= 3 && s[0] != '0' && len(groups[last]) == 3
	for _, g := range groups[1:last] {
		ok = ok && (len(g) == 3 || len(g) == 2 && i <= 2) && len(g) == len(groups[1])
	}
	digits = strings.Join(groups, "")
	return digits, ok && isDigits(digits)
}

// wholeNumber gives the sign and digits of a number such as 1,200.0 or 1.2e3.
func (n Notation) wholeNumber(s string) (string, error) {
	n.DoubtPoint = true // as a whole number, 1.000 may be one or a thousand
	s, err := n.plainNumber(s)
	if err != nil {
		return "", err
	}
	s, exponent, _ := strings.Cut(strings.ToLower(s), "e")
	whole, fraction, isFinite := strings.Cut(s, ".")
	shift, _ := strconv.Atoi(exponent)
	if !isFinite || shift < 0 || shift > 20 {
		return "", errNotWhole
	}
	fraction += strings.Repeat("0", max(shift-len(fraction), 0))
	if strings.Trim(fraction[shift:], "0") != "" {
		return "", errNotWhole
	}
	digits := whole + fraction[:shift]
	if strings.Trim(digits, "-0") == "" {
		return "0", nil
	}
	return digits, nil
}

func isExponent(s string) bool {
	_, err := strconv.Atoi(s)
	return err == nil
}

func isDigits(s string) bool {
	for i := range len(s) {
		if s[i]-'0' > 9 {
			return false
		}
	}
	return true
}
