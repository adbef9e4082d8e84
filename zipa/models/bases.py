"""The encoders that read audio themselves."""

from zipa.models.branchformer import Branchformer, BranchformerConfig
from zipa.models.encoder import Encoder
from zipa.models.huggingface import HuggingFace, HuggingFaceConfig
from zipa.models.whisper import Whisper, WhisperConfig
from zipa.models.zipformer.config import ZipformerConfig
from zipa.models.zipformer.encoder import Zipformer

BaseConfig = ZipformerConfig | BranchformerConfig | HuggingFaceConfig | WhisperConfig


def base_encoder(config: BaseConfig) -> Encoder:
    match config:
        case ZipformerConfig():
            return Zipformer(config)
        case BranchformerConfig():
            return Branchformer(config)
        case HuggingFaceConfig():
            return HuggingFace(config)
        case WhisperConfig():
            return Whisper(config)
