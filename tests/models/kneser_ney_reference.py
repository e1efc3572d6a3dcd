"""A reference implementation of interpolated modified Kneser-Ney, using dictionaries."""

from collections import Counter, defaultdict

START = "<s>"
END = 0


class ReferenceKneserNey:
    def __init__(self, documents, vocab_size, order):
        self.vocab_size = vocab_size
        self.order = order
        ngram_counts = Counter(
            tuple(tokens[index : index + n])
            for tokens in ([START, *document, END] for document in documents)
            for n in range(1, order + 1)
            for index in range(len(tokens) - n + 1)
        )
        del ngram_counts[START,]
        continuation_counts = Counter(ngram[1:] for ngram in ngram_counts)
        self.successor_counts = defaultdict(dict)
        histograms = defaultdict(Counter)
        for ngram, count in ngram_counts.items():
            count = (
                count if len(ngram) == order or ngram[0] == START else continuation_counts[ngram]
            )
            self.successor_counts[ngram[:-1]][ngram[-1]] = count
            histograms[len(ngram)][count] += 1
        self.discounts = {
            n: self._estimate_discounts(histogram) for n, histogram in histograms.items()
        }

    @staticmethod
    def _estimate_discounts(t):
        """Return Chen and Goodman's discounts, where `t[k]` n-grams have count k."""
        if t[1] and t[2] and t[3]:
            y = t[1] / (t[1] + 2 * t[2])
            discounts = [1 - 2 * y * t[2] / t[1], 2 - 3 * y * t[3] / t[2], 3 - 4 * y * t[4] / t[3]]
            if min(discounts) > 0:
                return [0, *discounts]
        return [0, 0.5, 1, 1.5]

    def compute_probability(self, context, token):
        lower = self.compute_probability(context[1:], token) if context else 1 / self.vocab_size
        if not (counts := self.successor_counts.get(context)):
            return lower
        discounts = self.discounts[len(context) + 1]
        count = counts.get(token, 0)
        backoff_mass = sum(discounts[min(other, 3)] for other in counts.values())
        return (count - discounts[min(count, 3)] + backoff_mass * lower) / sum(counts.values())

    def compute_document_probabilities(self, document):
        tokens = [START, *document, END]
        return [
            self.compute_probability(
                tuple(tokens[max(0, index - self.order + 1) : index]), tokens[index]
            )
            for index in range(1, len(tokens))
        ]
