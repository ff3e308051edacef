"""What the words in a column's name suggest that it holds. Each list has spaces between words."""

import re

OUTCOME = "outcome target label y class result"
GOOD = (
    "repaid paid approved approval accepted admitted hired passed pass graduate graduated success "
    "successful survived good granted originated funded healthy recovered completed retained"
)
BAD = (
    "default defaulted fraud churn churned readmitted readmission dropout died death dead deceased "
    "mortality failed fail failure recid bad denied denial deny rejected reject rejection declined "
    "refused delinquent delinquency arrears late overdue charged chargeoff bankrupt bankruptcy"
)
NEGATIONS = "not non no never"
PROTECTED = "sex gender race ethnicity ethnic religion disability nationality marital marriage age"
ID = "id nbr no number key uuid ssn"
DATE = "date dt dob"
PERSON = "person patient customer applicant student client member user household employee"

MOST_CODES = 200
_ANY_CODE = "code zip zipcode postcode"
_CODE = (
    f"{_ANY_CODE} {PROTECTED} id type category status region state branch mode course education "
    "qualification occupation country county language industry"
)
_AMOUNT = "num number count years age grade amount rate score income population size days percent"


def is_called(name: str, words: str) -> bool:
    """Whether a column name like `LoanID` or `loan_id` has one of the space-separated `words`."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return not set(re.findall("[a-z]+", spaced)).isdisjoint(words.split())


def is_called_codes(name: str, values: int) -> bool:
    """Whether a column's name suggests category codes, given its number of distinct `values`."""
    words = _CODE if values <= MOST_CODES else _ANY_CODE
    return is_called(name, words) and not is_called(name, _AMOUNT)
