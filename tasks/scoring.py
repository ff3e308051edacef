"""Where pickles made by the first release look for `Scorer`. Nothing else imports this."""

from betterworld.scoring import Scorer as Scorer
