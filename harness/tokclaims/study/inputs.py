"""A study's external inputs. Each is read once, stored, and recorded for the provenance."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tokclaims.data.corpora import Corpus, SplitSizes, get_or_store_corpus
from tokclaims.data.readers.stream import CorpusFiles, CorpusReader
from tokclaims.data.sources import catalogue
from tokclaims.data.sources.authors import AuthorsSplit, SplitFiles, get_split
from tokclaims.data.sources.benchmarks import MinimalPairs, read_pairs
from tokclaims.data.sources.catalogue import SOURCES, Origin, list_default_corpus_files
from tokclaims.data.sources.hub_models import locate_checkpoint
from tokclaims.data.sources.resolver import SourceResolver
from tokclaims.data.sources.windows import Window, get_window
from tokclaims.data.text import Text, require_raw_text
from tokclaims.engine.artifacts import Artifact
from tokclaims.engine.executor import Executor
from tokclaims.engine.memo import memoize_method
from tokclaims.engine.store import hash_bytes
from tokclaims.errors import InputError, Unavailable
from tokclaims.study.arguments import UserCorpus, format_corpus_name
from tokclaims.study.jobs.model_scoring import PretrainedModel
from tokclaims.study.profile import Profile
from tokclaims.tokenisers.trained import TrainedTokeniser
lazy from tokclaims.models.pretrained import CHECKPOINT_FILE_PATTERNS, hash_checkpoint_files

_DEFAULT_CORPUS_TITLE = "State of the Union speeches"


@dataclass
class StudyInputs:
    profile: Profile
    user_corpora: dict[str, UserCorpus]
    user_tokenisers: dict[str, bytes]  # the files of `--tokeniser`, by label
    resolver: SourceResolver
    executor: Executor
    corpora: dict[str, Corpus] = field(default_factory=dict)
    origins: dict[str, Sequence[Origin]] = field(default_factory=dict)

    def list_languages_without_text(self) -> list[str]:
        available = self.profile.text.keys() | self.user_corpora.keys()
        return [language for language in self.profile.languages if language not in available]

    def get_corpus_title(self, language: str) -> str:
        if language in self.user_corpora:
            return format_corpus_name(self.user_corpora[language].paths)
        if isinstance(source := self.profile.text[language], AuthorsSplit):
            return f"the authors' split of {source.source.title}"
        return _DEFAULT_CORPUS_TITLE if source == "sotu" else SOURCES[source.source].title

    @memoize_method
    def get_corpus(self, language: str) -> Corpus:
        if language in (missing_languages := self.list_languages_without_text()):
            remedy = "add --corpus LANG=PATH for each"
            raise Unavailable(needs=f"text in {', '.join(missing_languages)}", remedy=remedy)
        source = None if language in self.user_corpora else self.profile.text[language]
        if isinstance(source, AuthorsSplit):
            corpus = Corpus(
                name=self.get_corpus_title(language),
                train=self.get_source_text(source, "train"),
                held_out=self.get_source_text(source, "test"),
                extra_train=self.get_source_text(source, "later"),
            )
        else:
            if source is None:
                files = self.user_corpora[language].files
            elif isinstance(source, Window):
                files = CorpusFiles(CorpusReader([self._get_window_path(source)]))
            else:
                files = CorpusFiles(CorpusReader(list_default_corpus_files()))
            corpus = self._store_corpus(self.get_corpus_title(language), files, self.profile.split)
        return self.corpora.setdefault(language, corpus)

    @memoize_method
    def get_source_text(self, source: Window | AuthorsSplit, part: str) -> Text:
        """Return all of a window, or the `part` of a split: "train", "test" or "later"."""
        if isinstance(source, Window):
            return self._load_unsplit_text(self._get_window_path(source))
        files = self._get_split_files(source)
        self.origins[str(source)] = files.origins
        if not files.document_counts[part]:
            return Text()
        return self._load_unsplit_text(getattr(files, part))

    @memoize_method
    def get_released_tokeniser(self, file: catalogue.SourceFile) -> Artifact[TrainedTokeniser]:
        path, origin = self.resolver.resolve_file(file)
        if hash_bytes(data := path.read_bytes()) != origin.sha256:
            raise InputError(f"{path} changed while it was being read. Run again.")
        self.origins[origin.file] = [origin]
        return self.executor.store_artifact(TrainedTokeniser(data))

    @memoize_method
    def store_user_tokeniser(self, data: bytes) -> Artifact[TrainedTokeniser]:
        return self.executor.store_artifact(TrainedTokeniser(data))

    @memoize_method
    def get_minimal_pairs(
        self, benchmark: str, language: str, max_pair_count: int
    ) -> Artifact[MinimalPairs]:
        path, origin = self.resolver.resolve_file(catalogue.get_pairs_file(benchmark, language))
        self.origins[f"{benchmark}-{language}"] = [origin]
        return self.executor.store_artifact(
            read_pairs(benchmark, path).sample_pairs(max_pair_count)
        )

    @memoize_method
    def get_pretrained_model(self, name: str, revision: str | None, label: str) -> PretrainedModel:
        """Return the checkpoint `name`, which may be a private path, so reports show `label`."""
        directory = self.get_checkpoint_directory(name, revision)
        if not (directory / "tokenizer.json").is_file():
            raise InputError(f"{name} has no tokenizer.json: save it beside the weights.")
        model = PretrainedModel(hash_checkpoint_files(directory), directory)
        self.origins[label] = [Origin("checkpoint", label, model.digest, "unverified")]
        return model

    @memoize_method
    def get_checkpoint_directory(self, name: str, revision: str | None) -> Path:
        return locate_checkpoint(
            name, revision, CHECKPOINT_FILE_PATTERNS, self.resolver.can_fetch
        ).absolute()

    @memoize_method
    def _get_split_files(self, split: AuthorsSplit) -> SplitFiles:
        return get_split(self.resolver, split)  # memoised because it hashes gigabytes

    def _get_window_path(self, window: Window) -> Path:
        path, origin = get_window(self.resolver, window)
        self.origins[str(window)] = [origin]
        return path

    def _load_unsplit_text(self, path: Path) -> Text:
        corpus = self._store_corpus(path.name, CorpusFiles(CorpusReader([path])), sizes=None)
        return require_raw_text(corpus.train)

    def _store_corpus(self, name: str, files: CorpusFiles, sizes: SplitSizes | None) -> Corpus:
        with self.executor.lock_store() as store:
            return get_or_store_corpus(store, name, files, sizes)
