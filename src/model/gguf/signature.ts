import { InputError } from "../../system/errors.ts";

const CONVERT =
  "Convert the model with llama.cpp's convert_hf_to_gguf.py, or download a GGUF of it.";
const NEWER_COPY =
  "Download a recent GGUF of the model, or convert it again from its original weights.";

interface Lookalike {
  /** Tested on the file's first bytes, read as Latin-1. */
  pattern: RegExp;
  code: string;
  what: string;
  fix: string;
}

/* oxlint-disable no-control-regex -- these match binary signatures */
const LOOKALIKES: Lookalike[] = [
  {
    pattern: /^GGUF\x01\0\0\0/,
    code: "model-old-format",
    what: "is GGUF version 1, which llama.cpp no longer loads",
    fix: NEWER_COPY,
  },
  {
    pattern: /^GGUF\0\0\0[\x01-\x09]/,
    code: "model-big-endian",
    what: "is a big-endian GGUF, made for machines such as IBM Z",
    fix: "Download the usual little-endian file, or run gguf-convert-endian on this one.",
  },
  {
    // "ggml", "ggmf", "ggjt" and "ggla" as little-endian words.
    pattern: /^(lm|fm|tj|al)gg/,
    code: "model-old-format",
    what: "is in a GGML format from before GGUF, which llama.cpp no longer loads",
    fix: NEWER_COPY,
  },
  {
    pattern: /^version https:\/\/git-lfs/,
    code: "model-lfs-pointer",
    what: "is a Git LFS pointer, not the model that it points to",
    fix: "Run `git lfs pull` in its repository, or download the file from a /resolve/ link.",
  },
  {
    // The JSON's length in 64 bits, then the JSON.
    pattern: /^.{4}\0{4}\{\s*"/s,
    code: "model-safetensors",
    what: "is a safetensors file, not GGUF",
    fix: CONVERT,
  },
  {
    pattern: /^(\xef\xbb\xbf)?\s*<(!doctype|!--|\?xml|html|head|body)/i,
    code: "model-html",
    what: "is a web page (HTML), not a model",
    fix: "Download the file itself: on Hugging Face the link has /resolve/ in place of /blob/, and a gated model needs a login. Or name the model as hf:OWNER/REPO.",
  },
  {
    pattern: /^(PK\x03\x04|\x80[\x02-\x05])/,
    code: "model-not-gguf",
    what: "is a PyTorch checkpoint or a zip archive, not GGUF",
    fix: `Unpack it if it is an archive. Otherwise: ${CONVERT}`,
  },
  {
    pattern: /^\0{8}/,
    code: "model-not-gguf",
    what: "starts with zeros, as a download does that reserved its space and never finished",
    fix: "Let the download finish, or download the file again.",
  },
];
/* oxlint-enable no-control-regex */

/** Refuses what is not a GGUF of version 2 or 3, saying what it is instead. */
export function checkSignature(path: string, firstChunk: Buffer): void {
  const start = firstChunk.toString("latin1", 0, 512);
  const found = LOOKALIKES.find(({ pattern }) => pattern.test(start));
  if (found) throw new InputError(found.code, `${path} ${found.what}.`, found.fix);

  if (!"GGUF".startsWith(start.slice(0, 4))) {
    const line = /^[ -~]{4,60}/.exec(start)?.[0];
    const seen = line ? JSON.stringify(line) : `the bytes ${firstChunk.toString("hex", 0, 4)}`;
    throw new InputError(
      "model-not-gguf",
      `${path} is not a GGUF file: it starts with ${seen}.`,
      "Give the path of a GGUF model. If this is a download, fetch it again with curl -L.",
    );
  }

  if (firstChunk.length < 8) return;
  const version = firstChunk.readUInt32LE(4);
  if (version === 2 || version === 3) return;
  throw new InputError(
    "model-unknown-version",
    `${path} claims GGUF version ${version}; only versions 2 and 3 are known.`,
    "Download the file again. If it is sound, update llamatach.",
  );
}
