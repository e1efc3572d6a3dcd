"""The released and the retrained tokenisers behind one interface, and which a study judges."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from tokclaims.study.model_settings import RELEASED_VOCAB_SIZES, TokeniserOrigin
from tokclaims.study.profile import MAIN, Profile
from tokclaims.study.released import select_file
from tokclaims.study.requirements import TokeniserSource
from tokclaims.study.retrained import order
from tokclaims.tokenisers.recipes import SeedVocabulary


@dataclass(frozen=True)
class TokeniserSet:
    """A tokeniser of the main text for each of the paper's methods, at each of `sizes`."""

    origin: TokeniserOrigin
    sizes: Sequence[int]  # the small size, then the large ones in increasing order
    seed_vocabulary: SeedVocabulary = "branching"  # of the retrained top-down methods

    def select(self, method: str, size: int) -> TokeniserSource:
        if self.origin == "released":
            return select_file(method, size, MAIN)
        return order(method, size, self.seed_vocabulary)

    def list_tokenisers(self, methods: Sequence[str]) -> list[TokeniserSource]:
        return [self.select(method, size) for size, method in product(self.sizes, methods)]


RELEASED_SET = TokeniserSet("released", RELEASED_VOCAB_SIZES[MAIN])


def get_retrained_set(
    profile: Profile, seed_vocabulary: SeedVocabulary = "branching"
) -> TokeniserSet:
    return TokeniserSet("retrained", profile.sizes, seed_vocabulary)


def get_judged_set(profile: Profile) -> TokeniserSet:
    return RELEASED_SET if profile.judges_released_files else get_retrained_set(profile)
