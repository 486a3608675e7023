declare module "file-manager:settings/settings@0.1.0" {
  export function getJson(): string;
  export function getPageBytes(): number;
  export function getRegion(): string | undefined;
}

declare module "file-manager:temporary/temporary@0.1.0" {
  export function getDirectory(): string;
}
